#pragma once

#include "loading/installation.h"
#include "loading/loading.h"
#include "model/facts.h"

namespace gpuprep {

/// Loads what a component's import or start, and its first use of a GPU, would. For a package, `loading` is a process
/// that has imported its parent; the binaries that it loads are noted, and its GPU code is taken from those.
void replay_loads(Observed& component, const Installation& installation, Loading& loading);

/// Everything that starting or opening a native file asks for, found or not.
Loaded load_native(const std::string& path, ObjectCache& cache, Loading& loading);

}  // namespace gpuprep
