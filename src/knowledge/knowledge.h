#pragma once

#include <memory>

#include "knowledge/packages.h"

namespace gpuprep {

/// What gpuprep knows of packages and vendors. What it knows of logs is read apart, by those who need it.
struct Knowledge {
  NvidiaData nvidia;
  std::vector<PackageData> packages;  ///< In the order of a report.
  PackageData native;                 ///< For a program that is of no known framework.

  /// `hook_names` are those that a package's `hooks` may name.
  static Result<std::shared_ptr<const Knowledge>> read(const KnowledgeFiles& files, const Strings& hook_names);

  /// By its name or, in any case, by its module, title, distribution or alias.
  const PackageData* package(std::string_view name) const;
  /// One field of every package, such as `&PackageData::module`.
  Strings all(std::string PackageData::*field) const;
};

}  // namespace gpuprep
