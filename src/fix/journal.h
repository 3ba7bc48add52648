#pragma once

#include "base/descriptor.h"
#include "base/text.h"

namespace gpuprep {

/// The steps that `fix` has made in one environment, each with what it replaced. docs/fix.md describes the format.
class Journal {
 public:
  /// Holds the environment's lock until it is dropped. Fails if another process has that, or `root` is read-only.
  static Result<Journal> open(const std::string& root);
  Journal(Journal&&) = default;
  Journal& operator=(Journal&&) = delete;
  /// A journal with no steps is removed.
  ~Journal();

  /// An installer is to inherit it, so that the environment stays locked if gpuprep alone is killed.
  int lock() const { return lock_.get(); }
  /// The oldest first.
  std::vector<int> steps() const;

  /// Saves `trees` as they are now, and returns the number of the step. `commands` are for people to read.
  Result<int> begin(const Strings& trees, const Strings& commands) const;
  /// Records what the step has changed, and drops the rest of what was saved.
  Result<void> finish(int step) const;
  /// Puts back what a step, finished or not, has changed. Refuses if a later install has changed the same packages.
  Result<void> undo(int step) const;

 private:
  Journal(std::string root, Descriptor lock) : root_(std::move(root)), lock_(std::move(lock)) {}
  std::string directory_of(int step) const;

  std::string root_;
  Descriptor lock_;
};

}  // namespace gpuprep
