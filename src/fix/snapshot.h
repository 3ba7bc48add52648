#pragma once

#include "fix/step.h"

namespace gpuprep {

/// Gives out the names of the files that a step saves. Only those who may change the environment may look at them.
class SavedCopies {
 public:
  /// Makes their directories inside the step's.
  SavedCopies(const std::string& step_directory, const Ownership& environment);
  std::string next_name() { return formatted("{}/{}", saved_, count_++); }
  /// Names a hard link that will most likely not be needed. Such links have a directory of their own, which is removed
  /// with them, since a directory does not shrink when its entries are deleted.
  std::string next_spare_name() { return formatted("{}/{}", spare_, count_++); }

  /// Gives each spare link that a finished step needs a lasting name.
  static void keep_needed(JournalStep& step);
  /// Removes all that a finished step does not need.
  static void drop_unneeded(const JournalStep& step);

 private:
  std::string saved_;
  std::string spare_;
  size_t count_ = 0;
};

/// Saves what an installer may replace in `sites`, or throws.
///
/// Which files a new wheel has is not known before it is installed, and it may overwrite any. So every file that
/// installers work among gets a hard link, which takes no room. Where there can be no link, only the distributions in
/// `planned` are copied. Those named in `overwritten` are always copied, since some installers write into a file that
/// they did not uninstall, and so would change its link too.
Snapshot take_snapshot(const Strings& sites, const PackageChanges& planned, const Strings& overwritten,
                       SavedCopies& copies);

}  // namespace gpuprep
