#pragma once

#include "base/result.h"
#include "model/path_fix.h"

namespace gpuprep {

/// The two paths that a fix takes up.
Strings path_fix_files(const PathFix& fix);
/// Replaces them; for a fix with no entries, removes them. `root` is the environment's.
Result<void> write_path_fix(const PathFix& fix, const std::string& root);

}  // namespace gpuprep
