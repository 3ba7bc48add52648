#pragma once

#include <memory>

#include "base/result.h"
#include "model/plan.h"

// Inspects and changes the process that has loaded libgpuprep.
namespace gpuprep {

/// Returns the path of the `gpuprep` executable that was built or installed with this library.
Result<std::string> find_helper();

/// Loads the files in order with `dlopen`, and never unloads them.
Result<void> load_libraries(const Strings& paths);

/// The changes that one setup made to this process's environment. Each setup builds on the earlier ones, so a released
/// setup is reverted only after all later ones have been released too.
struct AppliedChanges {
  VariableChanges changes;
  Environment before;
  bool released = false;
};

/// Sets the variables and records them in `applied`, even if it fails part of the way.
Result<void> apply_changes(const VariableChanges& changes, std::shared_ptr<AppliedChanges>& applied);
/// Releases the changes, and restores the variables that nobody has changed since.
void revert_changes(AppliedChanges& applied);

}  // namespace gpuprep
