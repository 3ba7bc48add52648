#pragma once

#include "base/result.h"
#include "model/plan.h"
#include "report/terminal.h"

namespace gpuprep {

/// The changes in one of the formats of `env`. Fails on a value that the format cannot hold.
Result<std::string> render_changes(const VariableChanges& changes, const std::string& format);
/// What makes a shell's `eval` fail; nothing in the other formats.
std::string failing_command(const std::string& format);

/// Each link and each change, with its reason.
std::string render_plan(const Plan& plan, const Style& style);

}  // namespace gpuprep
