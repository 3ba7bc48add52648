#pragma once

#include "engine/examination.h"

namespace gpuprep {

/// A program with and without the repairs that have been proven for it. The reports hold only the frameworks that
/// were asked about, although a repair must leave the others no worse off.
struct RepairResult {
  Report before;  ///< A finding that the repairs cure is `repairable`.
  Report after;
  LinkDirectory directory;  ///< For a new process. It has no path yet.
  Strings load_now;         ///< For the running one.
};

/// The prospects of a new process, without and with a repair.
struct Proof {
  Repair repair;
  Prediction before;
  Prediction after;
};

/// What a framework did without the repair, and with it.
struct Trials {
  std::optional<Trial> as_is;
  std::optional<Trial> repaired;
};

/// Observes, diagnoses, and tries repairs on the model until none helps.
class RepairLoop {
 public:
  /// `launch` is that of the request's command. `distances` is as for `MachineProbe`.
  static Result<std::unique_ptr<RepairLoop>> start(const DoctorRequest& request, const Launch& launch,
                                                   const Context& context, bool distances = false);
  RepairLoop(DoctorRequest request, Context context, const Platform& platform, bool distances);
  RepairLoop(const RepairLoop&) = delete;
  RepairLoop& operator=(const RepairLoop&) = delete;

  const DoctorRequest& request() const { return request_; }
  /// It has the program's own variables.
  const Context& context() const { return context_; }
  /// For asking the driver that the program will get.
  Context probing() const { return drivers_.repaired_context(); }
  /// Grows a repair from `repair`, for the builds as they are now.
  Proof prove(Repair repair);
  /// Adds to `fix` what each framework or package should load, of the environment's own files, as it is imported.
  PathFix prove_fix(PathFix fix);
  /// Of `proof` and `trials`.
  RepairResult result();

  Program program;
  Proof proof;
  std::map<std::string, Trials> trials;  ///< By framework.

 private:
  void keep_improvements(const std::function<bool(Repair&, const Report&)>& step, bool running, Repair& repair,
                         Prediction& best);
  Prediction grow(Prediction best, Repair& repair, bool running);
  Report asked_part(Report report, bool repaired) const;

  DoctorRequest request_;
  Context context_;
  ObjectCache cache_;
  Drivers drivers_;
  std::optional<Examination> examination_;
};

/// Gives a directory that is not empty its path, and makes it unless this is a dry run. Returns the variables for it.
/// Where the job `may_change_user`, root puts it where every user can read it.
Result<VariableChanges> place_directory(LinkDirectory& directory, const Context& context, bool dry_run,
                                        bool may_change_user = false);

}  // namespace gpuprep
