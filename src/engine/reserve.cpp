#include "engine/assign.h"
#include "plan/sharing.h"

namespace gpuprep {

Result<void> reserve_gpus(const Sharing& sharing, const Host&, const Context&, bool, Assignment&) {
  if (!sharing.reserves()) return {};
  return fail_as(ENOSYS, "this build cannot reserve GPUs");
}

}  // namespace gpuprep
