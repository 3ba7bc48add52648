#pragma once

#include "repair/search.h"
#include "targets/targets.h"

namespace gpuprep {

/// A program with and without the repairs that have been proven for it. The reports hold only the components that were
/// asked about, although a repair must leave the others no worse off.
struct RepairResult {
  Report before;  ///< A finding that the repairs cure is `repairable`.
  Report after;
  LinkDirectory directory;  ///< For a new process. It has no path yet.
  Strings load_now;         ///< For the running one.
};

/// What trials have shown of one component.
struct Trials {
  std::optional<Trial> as_is{};
  std::optional<Trial> repaired{};
  std::vector<TracedLoad> trace{};  ///< The loads from which its repair was made, if its data did not show them.
};

/// One target, the best repair that has been proven for it, and its trials. The three commands share this.
class Examination {
 public:
  /// Observes the target, and searches for a repair.
  static Result<Examination> of(OpenedTarget source, const DoctorRequest& request);

  const DoctorRequest& request() const { return request_; }
  const Program& program() const { return source_->program(); }
  const Context& context() const { return source_->context(); }
  /// The context in which a helper finds the driver that the program will get.
  Context probing() const;
  /// The prospects of a new process.
  const Proof& proof() const { return proof_; }
  const std::map<std::string, Trials>& trials() const { return trials_; }

  /// Grows a repair from `start`, on the loads that a trial of one component saw.
  Proof prove_from_trace(Repair start, const std::string& component, std::vector<TracedLoad> trace) const;
  /// Adds to `fix` what each component should load, of the environment's own files, as it is imported.
  PathFix prove_fix(PathFix fix) const;
  /// Takes a component's trials, and the repair that they bear out.
  void accept(const std::string& component, Trials trials, Proof proof);
  RepairResult result() const;

 private:
  Examination(std::unique_ptr<FactSource> source, DoctorRequest request);
  Scenario scenario() const;
  Predict predicting(Scenario scenario) const;
  Report with_trials(const Report& predicted, bool is_repaired) const;

  std::unique_ptr<FactSource> source_;
  DoctorRequest request_;
  std::map<std::string, Trials> trials_;  ///< By component.
  Proof proof_;
};

/// Gives a directory that is not empty its path, and makes it unless this is a dry run. Returns the variables for it.
/// Where the job `may_change_user`, root puts it where every user can read it.
Result<VariableChanges> place_directory(LinkDirectory& directory, const Context& context, bool dry_run,
                                        bool may_change_user = false);

}  // namespace gpuprep
