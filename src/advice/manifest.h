#pragma once

#include <map>

#include "base/json.h"
#include "fs/filesystem.h"
#include "model/remedy.h"
#include "python/requirement.h"

namespace gpuprep {

/// One place where a project requires a package.
struct Declaration {
  Requirement requirement;
  Strings section{};  ///< The options of `add` that select its group or extra. The main dependencies have none.
};

/// Where a project tells its tool to take one package from.
struct PackageSource {
  std::string index_url;  ///< It is empty for a Git repository, a path or a file's URL.
  std::string marker{};
};

/// The manifest of a uv, Poetry or pixi project. A file that cannot be read or parsed declares nothing.
class Manifest {
 public:
  Manifest(const PackageManager& manager, const Filesystem& files);

  /// The value under these keys, or null.
  const SavedJson& at(const Strings& keys) const { return value_at(document_, keys); }
  std::vector<Declaration> declarations(const std::string& package) const;
  std::vector<PackageSource> sources(const std::string& package) const;
  /// Whether the tool's `add` can change the package's version and keep all else that the user wrote about it.
  bool survives_add(const std::string& package, const WheelPlatform& platform) const;
  /// The first version of each minor release of Python for which the project requires the package. There are none if
  /// the project names no range.
  std::vector<Version> pythons_for(const std::string& package, const WheelPlatform& platform) const;
  /// The specifiers of a release's `Requires-Python` for which the project's tool would refuse to pin that release.
  Strings unmet_python_bounds(const std::string& package, const std::string& requires_python,
                              const WheelPlatform& platform) const;
  /// The URL of each named index, without a final slash.
  std::map<std::string, std::string> indexes() const;
  /// Whether the file is still valid TOML with these lines at its end. Nothing can be added to an inline table.
  bool can_append(const Strings& lines) const;

 private:
  /// Poetry's own tables have one value for a package: a version, a table, or a list of tables.
  std::vector<std::pair<Strings, const SavedJson*>> poetry_entries(const std::string& package) const;
  std::vector<Declaration> standard_declarations(const std::string& package) const;

  Installer installer_;
  std::string text_;
  SavedJson document_;
};

}  // namespace gpuprep
