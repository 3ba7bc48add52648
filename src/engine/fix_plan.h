#pragma once

#include "engine/fix.h"

// What `fix` should do next, and how to tell that it has done no harm. Nothing here changes the environment.
namespace gpuprep {

/// The installs for the findings that the environment's own files cannot cure. It has no commands if there are none.
Result<FixStep> plan_install_step(const DoctorRequest& request, const Context& context, bool uses_other_indexes);
/// Its `paths` are the fix that the environment should have, which may be the one that it has.
Result<FixStep> plan_path_step(const DoctorRequest& request, const Context& context);
/// Whether, after an install, at least one of its causes has gone, or is now a mere matter of paths.
Result<bool> cures_any_cause(const FixStep& step, const DoctorRequest& request, const Context& context);

/// The site that a fix of this environment goes into.
std::string site_to_fix(const Report& report);

struct Health {
  Report report;
  Strings unmet_requirements;
  std::map<std::string, Trial> imports;  ///< By the name of the framework or package.
};

/// Really imports the frameworks and packages whose names are in `only`, or else all of them.
Result<Health> examine_health(const DoctorRequest& request, const Context& context, const std::optional<Strings>& only);
/// A clause for each thing that is worse.
Strings what_is_worse(const Health& before, const Health& after);

}  // namespace gpuprep
