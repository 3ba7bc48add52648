#pragma once

#include "engine/context.h"
#include "knowledge/cards.h"

// What becomes of a host's driver inside another system. `inside` is that system.
namespace gpuprep {

/// A forward-compatible driver that serves the host gives programs its own CUDA.
void use_compatible_driver(SavedReport& node, const Context& inside, const CardData& cards);
/// Adds the stubs and drivers that hide the host's, and lowers the verdicts.
void add_baked_drivers(Report& report, const Context& inside, const CardData& cards);
/// The same for a glibc that is too old for the host's libraries, whose files must be at hand.
void add_glibc_faults(Report& report, const Platform& inside, bool is_sif, const Context& host, const CardData& cards);

}  // namespace gpuprep
