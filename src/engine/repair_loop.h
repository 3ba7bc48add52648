#pragma once

#include "engine/examination.h"

namespace gpuprep {

/// A program with and without the repairs that have been proven for it. The reports hold only the frameworks that
/// were asked about, although a repair must leave the others no worse off.
struct RepairResult {
  Program program;
  Report before;  ///< A finding that the repairs cure is `repairable`.
  Report after;
  LinkDirectory directory;  ///< For a new process. It has no path yet.
  Strings load_now;         ///< For the running one.
  Context probing;          ///< For asking the driver that the program will get.
};

/// Observes, diagnoses, and tries repairs until none helps. Writes nothing. `distances` is as for `MachineProbe`.
Result<RepairResult> prove_repairs(const DoctorRequest& request, const Context& context, bool distances = false);

/// Gives a directory that is not empty its path, and makes it unless this is a dry run. Returns the variables for it.
Result<VariableChanges> place_directory(LinkDirectory& directory, const Environment& environment, bool dry_run);

}  // namespace gpuprep
