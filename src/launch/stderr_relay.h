#pragma once

#include "launch/helpers.h"
#include "launch/supervisor.h"

namespace gpuprep {

/// What stands between the command and standard error: a pseudo-terminal if that is a terminal, else a pipe.
struct Channel {
  Descriptor reader;
  Descriptor writer;
  bool terminal = false;
  bool carries_output = false;  ///< Standard output goes to the same place, so it shares the channel to keep its order.

  /// Returns nothing if standard error is closed or discarded, or if no pipe or pseudo-terminal can be made.
  static std::optional<Channel> open();
  /// Makes it this process's standard error.
  void attach() const;
};

/// The body of the relay, a child of the supervisor that filters the channel into standard error until its last writer
/// has gone. It is a process of its own so that a slow reader never holds up a signal, and so that it can stay behind
/// for background children.
[[noreturn]] void run_stderr_relay(Channel channel, Socket supervisor, const Descriptor& signals,
                                   const Supervision& supervision);

}  // namespace gpuprep
