#pragma once

#include <functional>

#include "base/environment.h"
#include "logs/filter.h"
#include "sharing/lease.h"

namespace gpuprep {

/// What the filter knows of a command that has ended.
struct Ending {
  bool failed = false;  ///< One that was told to stop has not failed.
  std::string log;      ///< The start and the end of what was passed.
  Dropped dropped;
};

/// What to do for a command while it runs.
struct Supervision {
  /// Drop harmless messages from standard error. Otherwise the standard streams are the command's own.
  bool filter_logs = false;
  /// Has the harmless messages, and has been validated. The relay parses them while the command starts.
  KnowledgeFiles knowledge{};
  /// What to write after the command's output, if that was filtered. It is called in a forked process.
  std::function<std::string(const Ending&)> epilogue{};
};

/// Runs the command, and ends this process as the command ended: with its status, or by its signal. Signals reach the
/// command once, whether they were sent to this process or to all of the job's. With nothing to filter or hold, it is
/// `exec_command`. The process must have one thread. Returns only if the command could not be started; see
/// `start_failure_status`.
Error supervise(const Strings& command, const Environment& environment, const Lease& lease,
                const Supervision& supervision);

}  // namespace gpuprep
