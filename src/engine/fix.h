#pragma once

#include "engine/engine.h"

namespace gpuprep {

/// One change to an environment: installs, or else its repairs of paths.
struct FixStep {
  Findings causes;
  Remedies commands{};
  std::optional<PathFix> paths{};
};

struct FixRequest {
  DoctorRequest doctor;
  bool installs = true;
  /// Told of each step before it is resolved.
  std::function<void(const FixStep&)> show = [](const FixStep&) {};
  /// Asked before the first change, and before each further install. With none, the first step is only shown.
  std::function<bool()> agrees{};
};

enum class FixOutcome { unchanged, planned, changed, undone, failed };
inline std::array<std::string_view, 5> names_of_values(FixOutcome /*outcome*/) {
  return {"unchanged", "planned", "changed", "undone", "failed"};
}

struct FixResult {
  FixOutcome outcome = FixOutcome::unchanged;
  std::vector<FixStep> steps{};
  std::string problem{};  ///< Why it failed, and what state the environment is in.
  Report report{};        ///< The doctor's, at the end.
};

/// Installs what is needed, writes the repairs of paths into the environment, and goes back if anything is then worse.
/// An error means that the target is no environment that could be fixed.
Result<FixResult> fix_environment(const FixRequest& request, const Context& context);
/// Undoes every step in the environment's journal, the last first.
Result<FixResult> undo_fixes(const DoctorRequest& request, const Context& context);

}  // namespace gpuprep
