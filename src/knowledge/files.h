#pragma once

#include "fs/filesystem.h"

namespace gpuprep {

/// Lists directories of a site's own data files, laid out as knowledge/ is, with colons between.
constexpr const char* knowledge_variable = "GPUPREP_KNOWLEDGE";

struct KnowledgeFile {
  std::string name;  ///< The path inside its directory, such as "vendors/nvidia.toml".
  std::string path;  ///< The path that messages show.
  std::string text;
};

/// The data files that are built in, and a site's own. A reader lets a later row replace an earlier one of its key.
class KnowledgeFiles {
 public:
  static constexpr size_t limit_bytes = size_t{4} << 20U;

  /// Reads the site's files without parsing them. Fails with `EINVAL` on a TOML file in a place that no reader looks.
  static Result<KnowledgeFiles> find(const Filesystem& files, const Environment& environment);

  /// The files whose name starts with `prefix`: the built-in ones, and then each directory's, by name.
  std::vector<KnowledgeFile> under(std::string_view prefix) const;
  std::vector<KnowledgeFile> of_site_under(std::string_view prefix) const;
  bool has_site_files() const { return !site_.empty(); }

 private:
  Result<void> add_directory(const Filesystem& files, const std::string& root, const std::string& inside);

  std::vector<KnowledgeFile> site_;
};

}  // namespace gpuprep
