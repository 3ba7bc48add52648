#pragma once

#include "base/json.h"
#include "base/result.h"

namespace gpuprep {

/// A TOML document that is not one of gpuprep's own, as its tables, arrays, strings and booleans. The error is
/// "LINE: cause".
Result<SavedJson> toml_as_json(std::string_view text);

}  // namespace gpuprep
