#pragma once

#include "engine/fix.h"

namespace gpuprep {

/// Resolves and runs the install steps of one `fix`.
class StepInstaller {
 public:
  /// The report is that of the environment before the fix. The context must outlive this.
  StepInstaller(const Report& report, const Context& context);

  /// Asks the installer what the step will do, and adds the sizes that the table of releases has.
  Result<Resolution> resolve(const FixStep& step) const;
  /// Runs a resolved step as the journal's next. It fails if the installer does, or if that strays from the plan; the
  /// step is then left for the caller to undo.
  Result<void> run(const FixStep& step, const Journal& journal) const;

 private:
  Result<void> run_commands(const FixStep& step, const JournalStep& entry, const Journal& journal) const;
  Strings overwritten_wheels(const PackageChanges& plan) const;

  const Context& context_;
  std::shared_ptr<const Python> python_;
  std::shared_ptr<const Knowledge> knowledge_;
  Strings sites_;
  Environment variables_;
};

/// The step's commands, as they may be shown and stored.
Strings command_lines(const FixStep& step);

}  // namespace gpuprep
