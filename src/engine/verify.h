#pragma once

#include "engine/repair_loop.h"

namespace gpuprep {

/// Really runs each framework in a child, without and with the repairs. Puts the trials into `repaired_program.before`,
/// with a finding for each prediction that did not hold or could not be tried.
Result<void> verify(RepairResult& repaired_program, const Context& context);

}  // namespace gpuprep
