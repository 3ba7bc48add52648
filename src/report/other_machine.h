#pragma once

#include "engine/engine.h"
#include "model/request.h"

namespace gpuprep {

/// The request, for the machine that a saved report or a few words describe. Unchanged if none is named.
Result<DoctorRequest> judged_against(DoctorRequest request, const OtherMachine& machine);

}  // namespace gpuprep
