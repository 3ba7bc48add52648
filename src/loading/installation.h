#pragma once

#include "knowledge/knowledge.h"
#include "loader/object_cache.h"

namespace gpuprep {

/// What a package is read from.
struct Installation {
  const Python* python;  ///< Null for a native program.
  const Environment& environment;
  const Knowledge& knowledge;
  ObjectCache& cache;

  const CachedFilesystem& files() const { return cache.files(); }

  /// What matches a pattern under the first entry of `sys.path` that has a match, as for a namespace package.
  std::optional<std::string> on_python_path(const std::string& pattern) const {
    for (const std::string& site : python->path) {
      if (const Strings found = files().glob(site, pattern); !found.empty()) return found.front();
    }
    return std::nullopt;
  }
};

}  // namespace gpuprep
