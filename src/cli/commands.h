#pragma once

#include "cli/console.h"
#include "cli/invocation.h"
#include "engine/context.h"

namespace gpuprep {

/// The exit status of bad usage or input, and of `run` when gpuprep itself stops the command.
constexpr int status_usage = 2;
constexpr int status_refused = 125;

// Each returns its exit status. `main` prints an error, and exits with the command's status for bad usage or input.
Result<int> doctor_command(const Invocation& invocation, const Context& context, const Console& console);
Result<int> run_command(const Invocation& invocation, const Context& context, const Console& console);
Result<int> env_command(const Invocation& invocation, const Context& context, const Console& console);
Result<int> list_command(const Invocation& invocation, const Context& context, const Console& console);
Result<int> explain_command(const Invocation& invocation, const Context& context, const Console& console);
Result<int> compare_command(const Invocation& invocation, const Context& context, const Console& console);

}  // namespace gpuprep
