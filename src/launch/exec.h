#pragma once

#include "base/environment.h"
#include "base/result.h"

namespace gpuprep {

/// Replaces this process with the command, as env(1) does: `environment`'s PATH is searched, a file with no `#!` line
/// goes to the shell, and signal dispositions and the mask stay as they are.
/// Returns only on failure.
Error exec_command(const Strings& command, const Environment& environment);

/// The exit status for a command that could not be started: 127 if it is not there, 126 if it cannot be run, and 125
/// if the failure was gpuprep's own.
int start_failure_status(const Error& error);

}  // namespace gpuprep
