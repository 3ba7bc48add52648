#pragma once

#include "model/plan.h"

namespace gpuprep {

/// What `fix` has an environment do just before one framework or package is imported. Its paths are absolute.
struct FixEntry {
  std::string name;  ///< The build's.
  Strings modules{};
  std::string parent_module{};  ///< It is imported first.
  Strings records{};            ///< Those of the distributions that it was proven for.
  Strings preload{};
  std::vector<Symlink> toolchain{};
  Strings toolchain_variables{};
  std::string stale_file{};  ///< One that has changed since. The entry then does nothing.

  /// The installed files that it makes the package use.
  Strings files() const {
    Strings paths = preload;
    for (const Symlink& link : toolchain) paths.push_back(link.target);
    return paths;
  }
};

/// The repairs of paths that are written into an environment. docs/fix.md describes the files.
struct PathFix {
  static constexpr const char* module = "_gpuprep_fix";
  /// One of these two makes Python import the module as it starts.
  static constexpr const char* pth_file = "gpuprep-fix.pth";
  static constexpr const char* start_file = "gpuprep-fix.start";
  static constexpr const char* finder = "GpuprepFix";

  std::string site;
  std::vector<FixEntry> entries{};
  std::string startup_file = pth_file;

  std::string directory() const { return site + "/" + module; }
  /// Null if the build has none, or a stale one.
  const FixEntry* entry_for(const std::string& name) const {
    for (const FixEntry& entry : entries) {
      if (entry.name == name && entry.stale_file.empty()) return &entry;
    }
    return nullptr;
  }
};

/// The names in an environment's journal. A step's file is named for its state.
namespace journal_names {
constexpr const char* directory = ".gpuprep";
constexpr const char* started = "started.json";
constexpr const char* done = "done.json";
constexpr const char* undoing = "undoing.json";
}  // namespace journal_names

}  // namespace gpuprep
