#pragma once

#include "sharing/grant.h"
#include "sharing/launcher.h"

namespace gpuprep {

/// Returns a rank's part of the host's GPUs. With no more ranks than GPUs, each rank gets an equal block. With more,
/// rank i gets GPU i mod n, and 0.9 / ceil(ranks / n) of its memory. If the number of ranks is unknown, it gets that
/// GPU and no share.
GivenDevices devices_for_rank(const GivenDevices& devices, const LocalRank& rank);

/// Builds a `TF_CONFIG` with a worker for each task of the step, numbered host by host. Worker k listens on
/// `first_port` + k, so that nodes that share an address do not collide. The default port depends on the job and the
/// step, so that jobs do not collide either.
Result<VariableChange> tf_config_change(const SlurmStep& step, std::optional<int> first_port);

}  // namespace gpuprep
