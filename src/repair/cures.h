#pragma once

#include "repair/search.h"

namespace gpuprep {

/// How a user would get a repair.
struct RepairOffer {
  Strings run_command;   ///< It applies the links and preloads. It is empty where `setup()` does that.
  bool lasts = false;    ///< Every link leads into the environment, so that `fix` could write it there.
  Strings late_fixes{};  ///< The components whose fix has come too late for a live process.
};

/// The findings of `before`, in which those that the repair cures are `repairable` and offer it first. They are joined
/// by the errors that the repair reveals, such as a found library's missing dependency.
Findings findings_with_cures(const Report& before, const Prediction& after, const RepairOffer& offer);

}  // namespace gpuprep
