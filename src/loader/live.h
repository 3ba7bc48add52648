#pragma once

#include "loader/model.h"

namespace gpuprep {

/// The paths of the objects that this process has loaded.
Strings loaded_objects();

/// This process: what it has loaded, and the `LD_LIBRARY_PATH` that it started with.
ProcessStart live_process(ObjectCache& cache);

}  // namespace gpuprep
