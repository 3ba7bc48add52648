#pragma once

#include "advice/fit.h"
#include "model/report.h"
#include "python/lock_file.h"

namespace gpuprep {

/// The row of a pinned package. Null if the table does not have it, or another index may give another build.
const Release* locked_release(const LockedPackage& package, const std::vector<LockedPackage>& all,
                              const WheelPlatform& platform, const Knowledge& knowledge);

/// Gives a report, which has its knowledge and its machine, the verdicts and findings of what a lock file installs.
void judge_locked(Report& report, const std::vector<LockedPackage>& packages, const WheelPlatform& platform);

}  // namespace gpuprep
