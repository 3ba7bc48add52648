#pragma once

#include "fs/filesystem.h"
#include "python/requirement.h"

namespace gpuprep {

/// A distribution that a lock file would install.
struct LockedPackage {
  std::string name;
  std::optional<std::string> version{};  ///< It is absent if the package is not pinned, or does not come from an index.
  Strings extras{};
  Strings indexes{};  ///< The indexes that it may come from, beside the default one.
};

/// A pinned `requirements.txt`, a `pylock.toml`, a `uv.lock` or a `poetry.lock`.
class LockFile {
 public:
  static constexpr size_t limit_bytes = size_t{64} << 20U;

  /// The format is detected from the content, not from the name.
  static Result<LockFile> read(const Filesystem& files, const std::string& path);

  /// The Pythons that it is for, as specifiers.
  std::string python;
  /// What it installs on a platform, with no extras and the default groups.
  std::function<Result<std::vector<LockedPackage>>(const WheelPlatform&)> packages;
  /// The name of every package in a TOML file, whichever extra, group or platform it is for.
  Strings names{};
};

}  // namespace gpuprep
