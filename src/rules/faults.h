#pragma once

#include "model/assessment.h"
#include "model/facts.h"

namespace gpuprep {

/// What is wrong with a component's libraries, apart from the driver's, which has rules of its own. Programs try many
/// libraries that they can do without. So of the faults of a traced component, and of those in doubt, only those count
/// that another file could cure.
std::vector<Fault> library_faults(const Observed& component, const Facts& facts);

}  // namespace gpuprep
