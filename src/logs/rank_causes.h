#pragma once

#include "logs/explanation.h"
#include "model/report.h"

namespace gpuprep {

/// The likeliest cause of a failed command's faults on the machine that the report describes; nothing if its log shows
/// no known fault. A cause that the doctor found comes first, and one that the doctor ruled out is passed over. The
/// report is of the program as it was started, and a finding that is `repairable` counts as repaired.
std::optional<Finding> likeliest_cause(const Explanation& explanation, const Report& report);

}  // namespace gpuprep
