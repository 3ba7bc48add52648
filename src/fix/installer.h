#pragma once

#include "base/environment.h"
#include "base/result.h"
#include "model/remedy.h"

namespace gpuprep {

/// Runs a command with no input, and its output on this process's standard error. It inherits the descriptor `lock`.
/// Ctrl-C ends the command alone, so that the caller can put things back.
Result<void> run_installer(const Strings& command, const Environment& environment, int lock);

/// The command that has the installer resolve a step and install nothing. A project's tool writes the project's files
/// even so. Empty if the step needs no resolving.
Strings resolving_command(const Remedy& step);

/// With what makes the installers ask no questions, and keep to this interpreter.
Environment installer_variables(Environment environment, const std::string& python);

}  // namespace gpuprep
