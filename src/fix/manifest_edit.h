#pragma once

#include <optional>
#include <string>

namespace gpuprep {

/// Takes the edit from `before` to `after` out of `current`, and keeps every other edit that `current` has. All three
/// are TOML. If `current` never got the edit, it is returned as it is. There is no result if someone has changed the
/// same values again, so that the two edits cannot be told apart.
std::optional<std::string> without_edit(const std::string& current, const std::string& before,
                                        const std::string& after);

}  // namespace gpuprep
