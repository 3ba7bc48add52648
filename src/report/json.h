#pragma once

#include "base/json.h"
#include "model/finding.h"

namespace gpuprep {

/// The value of the "schema" field of every document.
constexpr int json_schema = 1;

Json remedy_json(const Remedy& remedy);
Json finding_json(const Finding& finding);

}  // namespace gpuprep
