#pragma once

#include "fs/cached.h"

// Which shared objects and Python files a distribution has installed.
namespace gpuprep {

struct ListedFile {
  std::string path;
  std::optional<uint64_t> size_bytes{};  ///< As it was installed.
};

struct FileList {
  static constexpr size_t limit_bytes = size_t{64} << 20U;
  static constexpr size_t library_limit = 20000;
  static constexpr size_t scripts_kept = 64;

  std::vector<ListedFile> libraries;
  Strings scripts;  ///< The first few.
  size_t script_count = 0;
  std::string dist_info;             ///< The directory of that kind among them.
  bool has_origin = false;           ///< It was not installed from an index, and may be editable.
  Strings depends;                   ///< For a conda package: the names of those that it needs.
  std::optional<Strings> all_paths;  ///< Every path, only for `read_listed_paths`.

  void add(std::string_view path, std::optional<uint64_t> size_bytes = std::nullopt);
};

/// Reads a wheel's `RECORD`. The error is a clause about it.
Result<FileList> read_record(const PartReader& read);
/// The same for a file in `conda-meta`.
Result<FileList> read_conda_record(const PartReader& read);
/// Every path that a wheel's `RECORD`, or a file in `conda-meta`, lists.
Result<Strings> read_listed_paths(const PartReader& read, bool conda);

/// Adds, by their path below `site`, the files in a Python package and its subpackages. Adds to `listed` each
/// directory that was looked into.
void add_package_files(const CachedFilesystem& files, const std::string& site, const std::string& package,
                       FileList& list, Strings& listed);
/// The project that a wheel's `direct_url.json` shows to be installed in place.
std::optional<std::string> editable_project(std::string_view direct_url);

}  // namespace gpuprep
