#pragma once

#include <map>
#include <set>

#include "model/plan.h"
#include "model/preloader.h"
#include "model/report.h"

namespace gpuprep {

/// The files chosen so far. It grows a step at a time, and the engine diagnoses again after each.
struct Repair {
  std::map<std::string, Symlink> links;  ///< By name.
  std::set<std::string> by_full_path;    ///< The links that the search does not reach, or reaches too late.
  Strings toolchain_variables;
  VariableChanges variables;
  std::set<std::string> tried;

  bool empty() const { return links.empty() && variables.empty(); }
  bool preloads_all = false;  ///< There is no link directory, so each file is loaded by its full path.
};

/// Each of these adds the next thing to try, and returns whether there was one. `now` is the outcome of `repair` so
/// far, and `framework` a place among `all()` of it.
bool repair_driver(Repair& repair, const Report& now);
bool repair_libraries(Repair& repair, const Report& now, size_t framework);
bool repair_toolchain(Repair& repair, const Report& now, size_t framework);
bool repair_stack(Repair& repair, const Report& now, size_t framework);
bool repair_masks(Repair& repair, const Report& now);
bool repair_target(Repair& repair, const Report& now, size_t framework);

/// The finding that a repair sets this variable for.
FindingId finding_cured_by(const VariableChange& change);

/// Whether `after` cures something, and leaves no framework or package worse off than `before`.
bool is_improvement(const Report& before, const Report& after);
/// Whether `after` is rid of a finding.
bool cures(const Report& after, const Finding& finding);

/// The name that a directory's content gives it.
std::string directory_name(const LinkDirectory& directory);
/// The variables that a fix sets when a build is imported. Those that are set already stay.
VariableChanges fix_changes(const PathFix& fix, const Component& component, const Environment& environment);
/// The variables that bring a directory into effect.
VariableChanges directory_changes(const LinkDirectory& directory, const Environment& environment);

}  // namespace gpuprep
