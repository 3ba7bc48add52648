#pragma once

#include "base/result.h"
#include "model/plan.h"

// What the library learns of, and does to, the process that has loaded it.
namespace gpuprep {

/// The `gpuprep` executable that was built or installed with this library.
Result<std::string> find_helper();

/// Loads each file for good, in order.
Result<void> load_libraries(const Strings& paths);

}  // namespace gpuprep
