#pragma once

#include "model/report.h"
#include "packages/installation.h"
#include "packages/loading.h"

namespace gpuprep {

/// Loads what a build's import or start, and its first use of a GPU, would.
void replay_loads(const Component& component, const Installation& installation, Loading& loading);

/// The same for a GPU package, in a process that has imported its parent. Notes which of its binaries it loads, and
/// takes its GPU code from those.
void replay_package(Observed& package, const Installation& installation, Loading& loading);

/// Everything that starting or opening a native file asks for, found or not.
Loaded load_native(const std::string& path, ObjectCache& cache, Loading& loading);

}  // namespace gpuprep
