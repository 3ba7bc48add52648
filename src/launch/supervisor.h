#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "base/result.h"
#include "logs/filter.h"

namespace gpuprep {

/// What to do for a command while it runs.
struct Supervision {
  /// Drop harmless messages from standard error. Otherwise the standard streams are the command's own.
  bool filter_logs = false;
  /// Descriptors that the command inherits, and that stay open until its last descendant has ended.
  std::vector<int> held{};

  // These two are called once the command's output is through, and only if logs are filtered. They run in a forked
  // process, where all that they can usefully do is write to standard error.

  /// Told what was dropped.
  std::function<void(const Dropped&)> on_end{};
  /// If the command failed: given the start and the end of what it wrote.
  std::function<void(std::string_view)> on_failure{};
};

/// Runs the command, and ends this process as the command ended: with its status, or by its signal. Signals reach the
/// command once, whether they were sent to this process or to all of the job's. With nothing to filter or hold, it is
/// `exec_command`. The process must have one thread. Returns only if the command could not be started; see
/// `start_failure_status`.
Error supervise(const Strings& command, const Environment& environment, const Supervision& supervision);

}  // namespace gpuprep
