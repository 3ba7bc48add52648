#pragma once

#include <memory>

#include "base/result.h"
#include "model/plan.h"

// What the library learns of, and does to, the process that has loaded it.
namespace gpuprep {

/// The `gpuprep` executable that was built or installed with this library.
Result<std::string> find_helper();

/// Loads each file for good, in order.
Result<void> load_libraries(const Strings& paths);

/// Changes that were made to this process's variables. Each setup builds on those before it, so one that is given up
/// is undone only once all later ones are.
struct AppliedChanges {
  VariableChanges changes;
  Environment before;
  bool released = false;
};

/// Sets the variables, and remembers them in `applied`, also where that fails part of the way.
Result<void> apply_changes(const VariableChanges& changes, std::shared_ptr<AppliedChanges>& applied);
/// Puts back the variables that nobody has changed since.
void revert_changes(AppliedChanges& applied);

}  // namespace gpuprep
