#pragma once

#include "base/descriptor.h"

// No system call waits for a read lock to be released. So a waiter also listens on an abstract Unix socket, and those
// behind it connect: the kernel hangs up on them when it leaves the queue or dies. Nothing is ever accepted or sent.
namespace gpuprep {

/// Closed if the name is taken. Those behind then poll.
Descriptor listen_as(const std::string& name);
/// Closed if nobody listens: the waiter has left, is of the first release, or is in another network namespace.
Descriptor connect_to(const std::string& name);

}  // namespace gpuprep
