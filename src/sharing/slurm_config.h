#pragma once

#include "fs/filesystem.h"

namespace gpuprep {

/// Whether Slurm is known to allocate the GPUs of the node that this job runs on: the job has been given some, or
/// slurm.conf lists them as generic resources of the node. It is false where slurm.conf cannot be read. The controller
/// is never asked, since every rank of a large job would ask it at once.
bool slurm_manages_gpus(const Environment& environment, const Filesystem& files);

}  // namespace gpuprep
