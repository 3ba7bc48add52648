#pragma once

#include "base/environment.h"
#include "base/result.h"

namespace gpuprep {

/// A worker's rank among those on its host.
struct LocalRank {
  int index = 0;
  std::optional<int> count;      ///< It may be unknown, since Flux does not always give it.
  std::string launcher;          ///< Empty for a rank that the user gave.
  bool bound = false;            ///< Slurm has already given this rank its own part of the job's GPUs.
  bool in_resource_set = false;  ///< The GPUs that it sees may be those of only some of the `count` ranks.
};

/// Whether this is a worker of torchrun, whose programs choose their own GPU by `LOCAL_RANK`.
bool under_torchrun(const Environment& environment);

/// Returns the rank that the innermost launcher gives, or nothing if there is no launcher. It fails if the variables
/// contradict each other.
Result<std::optional<LocalRank>> observe_rank(const Environment& environment);

/// What Slurm says that it granted on this node, apart from its masks.
struct SlurmGrant {
  std::string job;
  size_t count = 0;
  std::vector<int> numbers;  ///< Among all of the node's GPUs, whatever a cgroup hides. Empty if unknown.
};

/// Returns nothing outside a Slurm job. It also returns nothing in a shell that `ssh` has added to a job, where only
/// the job's cgroup knows the grant.
std::optional<SlurmGrant> observe_slurm_grant(const Environment& environment);

/// The tasks that one `srun` started, and which of them this is.
struct SlurmStep {
  uint32_t job = 0;
  uint32_t step = 0;
  Strings hosts;
  std::vector<int> tasks;  ///< On each host.
  size_t node = 0;
  int local_index = 0;
};

/// Fails unless `srun` itself started this task.
Result<SlurmStep> observe_slurm_step(const Environment& environment);

}  // namespace gpuprep
