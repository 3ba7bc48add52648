#pragma once

#include "fix/records.h"
#include "fix/step.h"

namespace gpuprep {

/// Compares a step's snapshot with the environment in `view`, and replaces it with the changes that the installer
/// made. It changes no file, and throws if it cannot read one.
///
/// A distribution is the installer's if its record changed while the installer lived, and the plan names it or a
/// planned one requires it. A file is the installer's only if the old or the new record of such a distribution lists
/// it. Every other difference is the user's, whenever it was made.
void pick_out_own_changes(JournalStep& step, const EnvironmentView& view, const WheelPlatform& platform);

/// The source file that a file in `__pycache__` was compiled from. Empty for any other path.
std::string source_of_bytecode(const std::string& path);

}  // namespace gpuprep
