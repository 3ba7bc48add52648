#pragma once

#include "model/report.h"

// Turns the goals of a diagnosis into commands, from the table of releases and what is installed.
namespace gpuprep {

/// Puts in the place of each goal its commands or, if it cannot be met, the reason. `here` is where gpuprep runs.
void advise(Report& report, const Filesystem& files, const Platform& here);

/// The commands that meet, together, the first goal of as many of `findings` as can be. Marks those as `fixable`.
/// The report is not yet advised.
Remedies plan_installs(const Report& report, const std::vector<Finding*>& findings, const Filesystem& files,
                       const Platform& here, bool uses_other_indexes);

/// Whether `fix` installs anything for a finding. It changes no build for a mere warning.
bool calls_for_install(const Finding& finding);

}  // namespace gpuprep
