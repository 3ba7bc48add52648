#pragma once

#include "fs/filesystem.h"
#include "python/discovery.h"

namespace gpuprep {

/// The fields that an interpreter would give `ask_python`, worked out from its files as getpath.py and site.py do. It
/// knows nothing of code that runs at start-up.
Result<Strings> static_sys_path(const Filesystem& files, const PythonCall& call, const std::string& first_path,
                                const Strings& modules, const Environment& environment);

}  // namespace gpuprep
