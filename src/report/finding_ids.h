#pragma once

#include "base/result.h"
#include "model/finding.h"

// Reads the finding ids that a user types.
namespace gpuprep {

/// Reads one id, or several that are separated by commas. The error for an unknown id names the similar ones.
Result<std::vector<FindingId>> parse_finding_ids(std::string_view text);

/// Returns the ids that have all the words of `text`, or all but one. For example, "driver-to-old" gives
/// "driver-too-old". Case is ignored, and an underscore counts as a hyphen.
Strings similar_finding_ids(std::string_view text);

}  // namespace gpuprep
