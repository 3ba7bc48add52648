#pragma once

#include "base/environment.h"

namespace gpuprep {

/// The first argument that makes the `gpuprep` executable act as the filter process.
constexpr std::string_view filter_argument = "--internal-strain";

/// Copies standard input to standard error, without the harmless messages and the lines that hold one of `expected`.
/// The Python package puts it behind an import: being a process of its own, it outlives a crash there. It closes its
/// standard output to say that it is ready. If a site's data is bad, it first writes the error there, and exits with 2.
int run_filter_process(const Strings& expected, const Environment& environment);

}  // namespace gpuprep
