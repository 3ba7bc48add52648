#pragma once

#include "base/result.h"
#include "model/plan.h"
#include "report/terminal.h"

namespace gpuprep {

/// The changes in one of the formats of `env`. Fails on a value that the format cannot hold.
Result<std::string> render_changes(const VariableChanges& changes, const std::string& format);
/// Returns a command that makes a shell's `eval` fail, or an empty string for the formats that are not shells.
std::string failing_command(const std::string& format);

/// Returns the text that lists each link and each changed variable, with its reason.
std::string render_plan(const Plan& plan, const Style& style);

}  // namespace gpuprep
