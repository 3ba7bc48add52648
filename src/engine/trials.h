#pragma once

#include "engine/examination.h"

namespace gpuprep {

/// Why a component is tried.
enum class TrialPurpose {
  from_cache,  ///< No trial is run, and a cached one counts.
  decide,      ///< To give or confirm its verdict.
  verify,      ///< For `--verify`: afresh, without and with the repairs, and through every stage.
};

/// Gives a trial a home of its own if HOME is another user's, as under `sudo -E`. The driver and the framework would
/// otherwise make their caches and settings there, with root as the owner.
void keep_out_of_anothers_home(Environment& environment, const UserCache& cache);

/// Tries one component. If it gets no GPU, this repairs what the loader's trace shows, and tries it again. Such a
/// repair is kept only if the component then passes. `component` is one of `report`, which shows the GPUs that
/// `changes` leave to the program.
Result<void> try_component(Examination& examination, const Observed& component, const Report& report,
                           const VariableChanges& changes, TrialPurpose purpose);

/// The doctor's answer, with the trials that its request calls for, and with goals in the place of install commands.
Result<Report> report_of(Examination& examination);

}  // namespace gpuprep
