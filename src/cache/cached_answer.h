#pragma once

#include "cache/user_cache.h"
#include "fs/filesystem.h"

namespace gpuprep {

/// A cached result. It is valid while its conditions are the same and its input files have not changed.
class CachedAnswer {
 public:
  /// The cache has one file for each `kind` and `subject`. `cache` and `files` must outlive this object.
  CachedAnswer(const UserCache& cache, const Filesystem& files, std::string_view kind, const Strings& subject,
               const Strings& conditions = {});

  const std::string& name() const { return name_; }
  /// Returns the cached answer, or nothing if it is absent, stale or damaged.
  std::optional<std::string> find() const;
  /// Stores the answer with the current state of `inputs`, which need not exist. A path that ends in a slash stands for
  /// the list of names in that directory.
  void keep(const Strings& inputs, std::string_view answer) const;

 private:
  std::string state_of(const Strings& inputs) const;

  const UserCache* cache_;
  const Filesystem* files_;
  std::string name_;
  std::string conditions_;
};

/// Returns whether any of the files changed after `moment`. An answer that was computed since then may already be
/// stale, and should not be cached.
bool changed_since(const Filesystem& files, const Strings& inputs, std::chrono::system_clock::time_point moment);

}  // namespace gpuprep
