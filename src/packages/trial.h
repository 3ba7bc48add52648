#pragma once

#include "knowledge/knowledge.h"
#include "model/trial.h"
#include "python/discovery.h"

namespace gpuprep {

/// A first import from a cold shared disk, and the driver's compiling of PTX, can take this long.
constexpr Milliseconds trial_timeout = std::chrono::minutes(3);
/// Set in a trial, so that a `setup()` which runs at the interpreter's start makes no trial of its own.
constexpr const char* trial_variable = "GPUPREP_TRIAL";

struct TrialCall {
  PythonCall python;
  Strings first_paths;  ///< They go first on `sys.path`.
  Environment environment;
  Stage last_stage = Stage::listing;
};

struct TrialRun {
  Trial trial;
  std::string log{};         ///< What it wrote, without the loader's trace.
  Strings files{};           ///< The shared objects that it loaded.
  bool ended_early = false;  ///< It was not started, ran out of time, or was killed from outside.
};

bool has_trial(const Component& component);
/// Imports a framework or a package in a child with a deadline and the loader's trace on, and takes it through the
/// stages.
TrialRun run_trial(const Component& component, const TrialCall& call, const Knowledge& knowledge, const Spawn& spawn);

}  // namespace gpuprep
