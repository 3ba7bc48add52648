#pragma once

#include "base/descriptor.h"
#include "fix/path_files.h"
#include "fix/resolution.h"
#include "fix/snapshot.h"
#include "python/requirement.h"

namespace gpuprep {

/// An install that is about to be run.
struct PlannedInstall {
  Strings commands;  ///< These are shown to the user, and never run.
  Strings sites;
  Resolution resolution;
  Strings overwritten{};  ///< The names of installed wheels whose files the new ones are expected to write into.
  bool runs_uv = false;
  Strings downloads{};  ///< See `JournalStep::downloads`.
};

/// What an undo has done.
struct UndoSummary {
  PackageChanges packages{};  ///< From what the fix had installed, to what was there before it.
  Strings project_files{};    ///< The project's files from which the fix's edit was removed.
  Strings fixed_sites{};      ///< The sites from which a repair of paths was removed.
  std::vector<KeptItem> kept{};
  std::string set_aside{};  ///< The directory to which it moved half-written files, if it found any.
};

/// The steps that `fix` has made in one environment, each with what it replaced. docs/fix.md describes the format.
class Journal {
 public:
  /// Holds the environment's lock until it is dropped. Fails if another process has that, or `root` is read-only.
  static Result<Journal> open(const std::string& root, WheelPlatform platform);
  Journal(Journal&&) = default;
  Journal& operator=(Journal&&) = delete;
  /// A journal with no steps is removed.
  ~Journal();

  /// An installer is to inherit it, so that the environment stays locked if gpuprep alone is killed.
  int lock() const { return lock_.get(); }
  /// The number that the next step will get. Steps are counted from 1.
  int next_step() const;

  /// Saves what an install may replace, as the next step.
  Result<JournalStep> begin_install(const PlannedInstall& install) const;
  /// Records what the installer has changed, and drops the rest of what was saved. If it has `succeeded`, what it
  /// wrote is made as usable for the environment's users as their own files are.
  Result<void> finish_install(JournalStep& step, bool succeeded) const;
  /// Writes or removes the files of a fix in `site`, as the next step.
  Result<void> write_files(const std::vector<FixFile>& files, const std::string& site) const;

  /// Takes back the steps from number `first` on, finished or not, the last first. It checks them all before it changes
  /// anything, and refuses with `ECANCELED` if that would harm what someone has installed or edited since.
  Result<UndoSummary> undo(int first = 1) const;

 private:
  Journal(std::string root, Descriptor lock, WheelPlatform platform, Ownership owner)
      : root_(std::move(root)), lock_(std::move(lock)), platform_(std::move(platform)), owner_(owner) {}
  std::string directory() const;
  /// The steps are in order, with the oldest first.
  std::vector<int> steps() const;
  /// Makes the next step's directory, has `fill` save what it needs there, and stores the step as started.
  Result<JournalStep> begin(const std::function<void(JournalStep&, SavedCopies&)>& fill) const;
  void store(const JournalStep& step, const char* state) const;
  void mark_as_undoing(const JournalStep& step) const;

  std::string root_;
  Descriptor lock_;
  WheelPlatform platform_;
  Ownership owner_;
};

}  // namespace gpuprep
