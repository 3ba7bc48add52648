#pragma once

#include "loader/model.h"

namespace gpuprep {

/// This very process: what it has loaded, and the `LD_LIBRARY_PATH` that it started with.
ProcessStart live_process(FileStore& store);

}  // namespace gpuprep
