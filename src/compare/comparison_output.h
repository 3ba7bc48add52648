#pragma once

#include "compare/comparison.h"
#include "report/json.h"
#include "report/terminal.h"

namespace gpuprep {

/// What `gpuprep compare` prints. Long lists are cut short unless `verbose`.
std::string render_comparison(const Comparison& comparison, const Style& style, bool verbose);
Json comparison_json(const Comparison& comparison);

}  // namespace gpuprep
