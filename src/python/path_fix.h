#pragma once

#include "fs/filesystem.h"
#include "model/package.h"
#include "model/path_fix.h"

// Reads what `fix` has left in an environment, and gives the form in which it writes that.
namespace gpuprep {

/// That of the first site which has one. It has no entries if none has, or if its module would ignore its file.
PathFix read_path_fix(const Filesystem& files, const Python& python);
/// The text of `fix.json`.
std::string path_fix_text(const Filesystem& files, const PathFix& fix, const std::string& root);
/// `path` as seen from `directory` if both lie in `root`, so that it holds when `root` is moved.
std::string movable_path(const std::string& path, const std::string& directory, const std::string& root);

/// The directories of the environment that hold a journal.
Strings journal_roots(const Filesystem& files, const Python& python);
/// The file of a step that is being made or undone, or was cut off; empty if there is none.
std::string unfinished_step(const Filesystem& files, const Python& python);

}  // namespace gpuprep
