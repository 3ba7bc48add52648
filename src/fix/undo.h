#pragma once

#include "fix/step.h"
#include "python/requirement.h"

namespace gpuprep {

/// What it takes to undo one step.
struct StepUndo {
  const JournalStep* step = nullptr;
  std::vector<const FileChange*> files{};       ///< Each is to be removed, or replaced by its saved copy.
  std::map<std::string, std::string> merged{};  ///< The new text of each manifest that others have edited too.
  std::vector<KeptItem> kept{};
  Strings half_written{};  ///< The step's half-written files that are still to be set aside.
};

/// Works out how to undo `steps`, which are in the order in which to undo them, and changes nothing. Each is checked
/// against the environment as those before it will leave it, and one that was cut off has its own changes picked out.
/// The error says what stands in the way. It throws if it cannot read a file.
Result<std::vector<StepUndo>> plan_undo(std::vector<JournalStep>& steps, const WheelPlatform& platform);

/// Moves half-written files into the directory `set_aside`, and returns whether there were any. It throws if it fails,
/// and may then be planned and run again.
bool carry_out(const StepUndo& undo, const std::string& set_aside);

}  // namespace gpuprep
