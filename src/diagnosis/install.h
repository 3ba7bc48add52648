#pragma once

#include <optional>
#include <string>

#include "model/report.h"

// Commands that cure a finding, for this interpreter and its package manager. gpuprep never runs them.
// Each function returns a whole line of help, with the command in backticks.
namespace gpuprep {

/// Installs, or installs afresh, the packages that hold these sonames.
std::string install_libraries(const Report& report, const Build& build, const Strings& sonames);
/// Installs `ptxas` and `libdevice`.
std::string install_toolchain(const Report& report, const Build& build);
/// Installs the same release afresh.
std::string reinstall_framework(const Report& report, const Build& build);
/// Installs a GPU build that suits the driver and every card that is shown, if there is one.
std::optional<std::string> install_other_build(const Report& report, const Build& build);
/// Removes `unwanted`, and writes the files of `wanted` again.
std::string untangle_wheels(const Python& python, const Strings& unwanted, const Strings& wanted);
std::string install_libstdcxx(const Report& report);

/// The CUDA major in a wheel's suffix: 12 for "nvidia-cudnn-cu12".
std::optional<int> wheel_cuda_major(const Distribution& package);

}  // namespace gpuprep
