#pragma once

#include "base/process.h"
#include "fix/project_copy.h"
#include "model/component.h"
#include "model/package_change.h"

namespace gpuprep {

/// What a step's commands are going to do, in the installer's own words.
struct Resolution {
  PackageChanges changes;  ///< They are sorted by name.
  std::vector<ProjectEdit> edits{};
};

/// Asks the installer, and changes neither the environment nor its project. `sites` are those that it writes into, and
/// `variables` are those of `installer_variables`.
Result<Resolution> resolve_commands(const Remedies& commands, const Python& python, const Strings& sites,
                                    const Environment& variables, const Spawn& spawn);

/// Whether two versions in a `PackageChange` are the same release, however each is spelled.
bool is_same_release(const std::string& one, const std::string& other);

}  // namespace gpuprep
