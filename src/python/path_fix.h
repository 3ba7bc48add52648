#pragma once

#include "fs/filesystem.h"
#include "model/component.h"
#include "model/path_fix.h"

// Reads what `fix` has left in an environment, and gives the form in which it writes that.
namespace gpuprep {

/// The name of the file that starts a fix in this Python.
const char* startup_file_of(const Python& python);
/// Reads the fix of the first site that has one. The result has no entries if no site has a fix, or if the fix's
/// module would ignore its `fix.json`.
PathFix read_path_fix(const Filesystem& files, const Python& python);
/// The text of `fix.json`.
std::string path_fix_text(const Filesystem& files, const PathFix& fix, const std::string& root);
/// `path` as seen from `directory` if both lie in `root`, so that it holds when `root` is moved.
std::string movable_path(const std::string& path, const std::string& directory, const std::string& root);

/// The directories of the environment that hold a journal.
Strings journal_roots(const Filesystem& files, const Python& python);
/// The directory that holds, or is to hold, the journal for a site. That is the environment's root, unless the site
/// lies on another file system, from which nothing could be saved there without a copy.
std::string journal_root_for(const Filesystem& files, const Python& python, const std::string& site);
/// The file of a step that is being made or undone, or was cut off; empty if there is none.
std::string unfinished_step(const Filesystem& files, const Python& python);

}  // namespace gpuprep
