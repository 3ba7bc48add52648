#pragma once

#include "engine/repair_loop.h"

namespace gpuprep {

/// Why a framework is tried.
enum class TrialPurpose {
  recall,  ///< It is not: only what is remembered counts.
  decide,  ///< To give or confirm its verdict.
  verify,  ///< For `--verify`: afresh, without and with the repairs, and through every stage.
};

/// Whether a trial could change what is said of a framework.
bool is_in_doubt(const Observed& framework, const Report& report);

/// Gives a trial a home of its own if HOME is another user's, as under `sudo -E`. The driver and the framework would
/// otherwise make their caches and settings there, with root as the owner.
void keep_out_of_anothers_home(Environment& environment, const UserCache& cache);

/// Tries one of the loop's frameworks. If it gets no GPU, repairs what the loader's trace shows, and tries it again. A
/// repair is kept only if the framework then passes. `predicted` is in `report`, which shows the GPUs that `changes`
/// leave to the program.
Result<void> try_framework(RepairLoop& loop, const Observed& predicted, const Report& report,
                           const VariableChanges& changes, TrialPurpose purpose);

/// The doctor's answer, with the trials that its request calls for, and with goals in the place of install commands.
Result<Report> report_of(RepairLoop& loop);

}  // namespace gpuprep
