#pragma once

#include <filesystem>
#include <functional>

#include "base/result.h"
#include "base/text.h"

// Saves, compares and restores a tree of files. A tree may also be one file, or absent. All but `changing_files` throw
// the standard library's errors.
namespace gpuprep {

namespace disk = std::filesystem;

/// Gives the failure of a step as a result.
Result<void> changing_files(const std::function<void()>& step);
/// The file appears whole or not at all.
void write_whole(const std::string& path, std::string_view content);

/// Hard-links what installers replace, and copies what they write into.
void save_tree(const std::string& tree, const std::string& saved);
/// The paths inside a tree that differ from its saved state, sorted. The tree itself is "".
Strings changed_paths(const std::string& tree, const std::string& saved);
/// Drops from the saved state all but `changed`.
void prune_saved(const std::string& saved, const Strings& changed);
/// May be repeated after it was cut off.
void restore_paths(const std::string& tree, const std::string& saved, const Strings& changed);

}  // namespace gpuprep
