#pragma once

#include "engine/decision.h"
#include "engine/engine.h"

// The variables that steer the frameworks in a program: their memory, their ranks, and the CPU backend.
namespace gpuprep {

/// Adds them to the plan, with the notices that go with them.
void steer_frameworks(SetupResult& setup, const SetupRequest& request, const Decision& decision,
                      const Examination& examination, const Launch& launch);

/// What a live process in which the runtime has started would have to do again for the plan. It is empty if nothing.
Phrase late_setting(const Plan& plan, const SetupRequest& request, const Decision& decision,
                    const Examination& examination);

}  // namespace gpuprep
