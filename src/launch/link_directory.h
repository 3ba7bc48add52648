#pragma once

#include "base/environment.h"
#include "base/result.h"
#include "model/plan.h"

namespace gpuprep {

/// Makes sure that a directory called `name` with exactly this content exists under the first root that can have it,
/// and returns its path. It appears whole or not at all. The root is pruned on the way.
Result<std::string> provide_directory(const LinkDirectory& directory, const std::string& name, const Strings& roots);

using DirectoryFiles = std::map<std::string, std::string>;  ///< Contents, by name.
/// Does the same for a directory of regular files: a library, and the files that it reads.
Result<std::string> provide_files(const DirectoryFiles& files, const std::string& name, const Strings& roots);

}  // namespace gpuprep
