#pragma once

#include "cli/console.h"
#include "cli/invocation.h"
#include "engine/engine.h"

namespace gpuprep {

/// The exit status of bad usage or input, and of `run` when gpuprep itself stops the command.
constexpr int status_usage = 2;
constexpr int status_refused = 125;

/// Tells the user on standard error why a program may not start, or else the notices and, with `-v`, each change.
void announce(const SetupResult& setup, const Console& console);

/// What `doctor` and `fix` are to examine, and for which machine.
Result<DoctorRequest> doctor_request(const Invocation& invocation);

// Each returns its exit status. `main` prints an error, and exits with the command's status for bad usage or input.
Result<int> doctor_command(const Invocation& invocation, const Context& context, const Console& console);
Result<int> fix_command(const Invocation& invocation, const Context& context, const Console& console);
Result<int> run_command(const Invocation& invocation, const Context& context, const Console& console);
Result<int> env_command(const Invocation& invocation, const Context& context, const Console& console);
Result<int> list_command(const Invocation& invocation, const Context& context, const Console& console);
Result<int> explain_command(const Invocation& invocation, const Context& context, const Console& console);
Result<int> compare_command(const Invocation& invocation, const Context& context, const Console& console);

}  // namespace gpuprep
