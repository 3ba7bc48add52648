#pragma once

#include "base/text.h"

namespace gpuprep {

/// What an install does to one distribution. The two versions are equal where it is written again.
struct PackageChange {
  /// Stands for a version that is known only once the distribution has been built from its source.
  static constexpr const char* from_source = "source";

  std::string name;
  bool conda = false;
  std::string from{};  ///< Empty if it is added. A conda package's version is followed by its build: "2.8.0 cpu_0".
  std::string to{};    ///< Empty if it is removed.
  std::optional<uint64_t> download_bytes{};
};

using PackageChanges = std::vector<PackageChange>;

/// Null if none is of that distribution.
inline const PackageChange* change_of(const PackageChanges& changes, const std::string& name, bool conda) {
  const auto found = std::find_if(changes.begin(), changes.end(),
                                  [&](const PackageChange& one) { return one.name == name && one.conda == conda; });
  return found == changes.end() ? nullptr : &*found;
}

}  // namespace gpuprep
