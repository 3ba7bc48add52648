#pragma once

#include "model/report.h"

// The installs that cure a finding, for this interpreter and its package manager.
namespace gpuprep {

/// Installs, or installs afresh, the packages that hold these libraries.
Remedies install_libraries(const Report& report, const Build& build, const std::vector<Soname>& sonames);
/// Installs `ptxas` and `libdevice`.
Remedies install_toolchain(const Report& report, const Build& build);
/// Installs exactly this cuDNN.
Remedies install_cudnn(const Report& report, const Build& build, const std::string& version);
/// Installs the same release afresh.
Remedies reinstall_framework(const Report& report, const Build& build);
/// Brings the framework's other packages to its own release.
Remedies install_with_cuda(const Report& report, const Build& build);
/// Installs a GPU build that suits the driver and every card that is shown. Empty if there is none.
Remedies install_other_build(const Report& report, const Build& build);
/// Removes `unwanted`, and writes the files of `wanted` again.
Remedies keep_one_family(const Python& python, const Strings& unwanted, const Strings& wanted);
Remedies install_libstdcxx(const Report& report);
Remedies install_numpy_1(const Python& python);

/// The CUDA major in a wheel's suffix: 12 for "nvidia-cudnn-cu12".
std::optional<int> wheel_cuda_major(const Distribution& package);

}  // namespace gpuprep
