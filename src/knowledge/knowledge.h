#pragma once

#include <memory>

#include "knowledge/packages.h"
#include "knowledge/releases.h"

namespace gpuprep {

/// What gpuprep knows of packages and vendors. What it knows of logs is read apart, by those who need it.
struct Knowledge {
  NvidiaData nvidia;
  ReleaseTables releases;
  std::vector<PackageData> frameworks;  ///< In the order of a report.
  std::vector<PackageData> packages;
  PackageData native;       ///< For a program that is of no known framework.
  PackageData undescribed;  ///< For a package that has no file.

  /// `hook_names` are those that a package's `hooks` may name.
  static Result<std::shared_ptr<const Knowledge>> read(const KnowledgeFiles& files, const Strings& hook_names);

  /// By its name or, in any case, by its module, title, distribution or alias.
  const PackageData* framework(std::string_view name) const;
  /// The one that a distribution may hold.
  const PackageData* framework_in(const std::string& distribution) const;
  /// The data of a distribution that is no framework's; `undescribed` if there is none.
  const PackageData& package(const std::string& distribution) const;
  /// The framework whose extensions link this library.
  const PackageData* extended_by(const Soname& soname) const;
  /// One field of every framework, such as `&PackageData::module`.
  Strings all(std::string PackageData::*field) const;
};

}  // namespace gpuprep
