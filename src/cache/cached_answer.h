#pragma once

#include "cache/user_cache.h"
#include "fs/filesystem.h"

namespace gpuprep {

/// An answer that is kept between runs, for as long as its question and the files that it rests on stay the same.
class CachedAnswer {
 public:
  /// There is one file for each `kind` and `subject`. `cache` and `files` must outlive it.
  CachedAnswer(const UserCache& cache, const Filesystem& files, std::string_view kind, const Strings& subject,
               const Strings& conditions = {});

  const std::string& name() const { return name_; }
  /// None if it is absent, stale or damaged.
  std::optional<std::string> recall() const;
  /// `inputs` need not exist. One that ends in a slash stands for the names in that directory.
  void keep(const Strings& inputs, std::string_view answer) const;

 private:
  std::string state_of(const Strings& inputs) const;

  const UserCache* cache_;
  const Filesystem* files_;
  std::string name_;
  std::string conditions_;
};

/// Whether one of the files has changed after a moment, so that what was read since may not be of its present state.
bool changed_since(const Filesystem& files, const Strings& inputs, std::chrono::system_clock::time_point moment);

}  // namespace gpuprep
