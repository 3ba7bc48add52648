#pragma once

#include "cache/cached_answer.h"
#include "engine/examination.h"
#include "packages/trial.h"

namespace gpuprep {

/// The last trial of one component, kept by what can change its result: the packages, the search path, the driver and
/// the kinds of card.
class TrialCache {
 public:
  /// `component` is one of the prediction's. `context` and `program` must outlive it.
  TrialCache(const Context& context, const Program& program, const Prediction& prediction, const Observed& component,
             const GpuRuntime& driver);

  /// A trial that failed by `stage`, or passed it, and whose result will last.
  std::optional<Trial> find(Stage stage) const;
  /// Runs a trial and keeps it. Where another process is running the same, waits and takes that one's result.
  Trial share(Stage stage, const Report& report, const std::function<TrialRun()>& run) const;

 private:
  const Context* context_;
  const Program* program_;
  std::string package_;
  CachedAnswer answer_;
};

}  // namespace gpuprep
