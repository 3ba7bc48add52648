#pragma once

#include <map>

#include "engine/context.h"
#include "model/report.h"
#include "packages/loading.h"

namespace gpuprep {

/// Asks whichever HIP each ROCm build would load, once for each set of files and variables.
class HipRuntimes {
 public:
  /// Both must outlive it.
  HipRuntimes(const Context& context, ObjectCache& cache) : context_(&context), cache_(&cache) {}

  /// Sets each ROCm build's `own_driver`, and the host's `hip` to that of the first. `loadings` are those of
  /// `report.all()`, and `changes` are a repair's.
  void settle(Report& report, const std::vector<Loading>& loadings, const VariableChanges& changes);

 private:
  GpuRuntime answer(const Observed& framework, const Loading& loading, const Report& report,
                    const VariableChanges& changes);

  const Context* context_;
  ObjectCache* cache_;
  std::map<Strings, GpuRuntime> answers_;
};

}  // namespace gpuprep
