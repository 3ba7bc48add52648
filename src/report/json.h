#pragma once

#include "base/json.h"
#include "model/finding.h"

namespace gpuprep {

/// The value of the "schema" field of every document.
constexpr int json_schema = 1;

/// A document as it is shown to the user: as `dump` writes it, but with no credentials in its URLs.
std::string public_json(Json document, bool indented);

Json remedy_json(const Remedy& remedy);
Json finding_json(const Finding& finding);

}  // namespace gpuprep
