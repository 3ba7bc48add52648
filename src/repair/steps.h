#pragma once

#include "model/facts.h"
#include "model/repair.h"

// Each step adds the next thing to try to a repair, and returns whether there was one. `facts` are those under the
// repair so far.
namespace gpuprep {

bool repair_driver(Repair& repair, const Facts& facts);
bool repair_masks(Repair& repair, const Facts& facts);

bool repair_libraries(Repair& repair, const Observed& component, const Facts& facts);
bool repair_toolchain(Repair& repair, const Observed& component, const Facts& facts);
bool repair_stack(Repair& repair, const Observed& component, const Facts& facts);
bool repair_with_override(Repair& repair, const Observed& component, const Facts& facts);

/// The finding that a step sets this variable for.
FindingId finding_cured_by(const VariableChange& change);

}  // namespace gpuprep
