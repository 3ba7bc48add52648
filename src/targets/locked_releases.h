#pragma once

#include "advice/fit.h"
#include "model/facts.h"
#include "python/lock_file.h"

namespace gpuprep {

/// The row of a pinned package. Null if the table does not have it, or another index may give another build.
const Release* locked_release(const LockedPackage& package, const std::vector<LockedPackage>& all,
                              const WheelPlatform& platform, const Knowledge& knowledge);

/// Describes what a lock file would install into `python`, from the table of releases.
void add_locked_releases(Facts& facts, Python python, const std::vector<LockedPackage>& packages,
                         const WheelPlatform& platform);

}  // namespace gpuprep
