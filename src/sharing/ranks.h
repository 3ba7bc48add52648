#pragma once

#include "sharing/grant.h"
#include "sharing/launcher.h"

namespace gpuprep {

/// A rank's part of the host's GPUs. With fewer ranks than GPUs, a block as long as every other rank's. With more, GPU
/// i mod n and 0.9 / ceil(ranks / n) of its memory. Where the number of ranks is unknown, that GPU and no share.
GivenDevices devices_for_rank(const GivenDevices& devices, const LocalRank& rank);

/// `TF_CONFIG` with a worker for each task of the step, numbered host by host. Worker k listens on `first_port` + k,
/// so nodes that share an address do not collide. The default depends on the job and step, so neither do jobs.
Result<VariableChange> tf_config_change(const SlurmStep& step, std::optional<int> first_port);

}  // namespace gpuprep
