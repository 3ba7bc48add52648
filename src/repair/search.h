#pragma once

#include <functional>

#include "model/repair.h"
#include "model/report.h"

// Tries repairs on the model until none helps. It reads no file, and knows a program only through `Predict`.
namespace gpuprep {

/// A program's prospects under a repair.
struct Prediction {
  Report report;
  LinkDirectory directory{};  ///< It has no path yet.
};

using Predict = std::function<Prediction(const Repair&)>;

/// A repair, and a program's prospects without it and with it.
struct Proof {
  Repair repair;
  Prediction before;
  Prediction after;
};

/// Grows a repair from `start`: the driver first, then the libraries of each component that was asked about, and then
/// the toolchain. A step is kept only if it is an improvement. Masks, overrides and tunables are those of one job on
/// one machine, so they are left out unless `sets_variables`.
Proof search_repair(const Predict& predict, Repair start, bool sets_variables);
/// The same for the files of one component alone, which is given by its place in `Facts::all`.
Proof search_files(const Predict& predict, Repair start, size_t component);

/// Whether `after` cures something, and leaves no component worse off than `before`.
bool is_improvement(const Report& before, const Report& after);
/// Whether `after` is rid of a finding.
bool cures(const Report& after, const Finding& finding);

}  // namespace gpuprep
