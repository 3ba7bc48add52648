#pragma once

#include "base/result.h"
#include "base/text.h"

namespace gpuprep {

/// The limits of both readers. A longer list is refused before it is expanded.
constexpr size_t hostlist_limit_hosts = 100000;
constexpr size_t hostlist_limit_name_bytes = 255;

/// Slurm's compressed list of nodes, in its order: "a[08-10,12],b[1-2]c[1-2]". Brackets do not nest.
Result<Strings> expand_hostlist(std::string_view text);

/// The inverse, for display: the distinct names, sorted, with each run of numbers as one entry such as "n[01-63]".
Strings compress_hostlist(const Strings& names);

/// Slurm's number of tasks on each node: "2(x3),1" is 2, 2, 2, 1.
Result<std::vector<int>> expand_task_counts(std::string_view text);

}  // namespace gpuprep
