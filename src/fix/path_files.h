#pragma once

#include "base/environment.h"
#include "base/process.h"
#include "model/path_fix.h"

namespace gpuprep {

/// One file of a fix. With neither a text nor a link's target, it is to be removed.
struct FixFile {
  std::string path;
  std::optional<std::string> text{};
  std::optional<std::string> link{};
};

/// The files that must change for a site to have `fix`, in the order in which to change them. For a fix with no
/// entries, they are those to remove. `root` is the environment's.
std::vector<FixFile> path_fix_files(const PathFix& fix, const std::string& root);
/// Throws the standard library's errors.
void write_fix_files(const std::vector<FixFile>& files, const std::string& site);
/// Has Python write the bytecode of the fix's module, which every start then imports without compiling it.
void compile_fix(const PathFix& fix, const std::string& python, const Environment& environment, const Spawn& spawn);

}  // namespace gpuprep
