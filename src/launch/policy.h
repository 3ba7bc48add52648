#pragma once

#include "model/report.h"

namespace gpuprep {

/// Whether filtering a command's logs is worth a supervisor: the report has a framework that prints harmless alarms,
/// and the command is not one that needs the terminal to itself, such as an interactive shell, a pager or an editor.
bool worth_filtering(const Strings& command, const Report& report);

}  // namespace gpuprep
