#pragma once

#include "model/report.h"

// What must be installed to cure a finding. Each gives a `Remedy::Goal`, or words where there is no package manager.
namespace gpuprep {

/// Installs, or installs afresh, the packages that hold these libraries.
Remedies install_libraries(const Report& report, const Component& component, const std::vector<Soname>& sonames);
/// Installs `ptxas` and `libdevice`.
Remedies install_toolchain(const Report& report, const Component& component);
/// Installs a cuDNN of the same major version as `first_unfit`, and older.
Remedies install_older_cudnn(const Report& report, const Component& component, const Version& first_unfit);
/// Installs the same release afresh.
Remedies reinstall_framework(const Report& report, const Component& component);
/// Brings the framework's other packages to its own release.
Remedies install_with_cuda(const Component& component);
/// Installs a GPU build that suits the driver, every card that is shown and, for a package, its parent. Empty if no
/// release of it is known.
Remedies install_other_build(const Report& report, const Component& component);
/// Writes the files of these wheels again.
Remedies rewrite_wheels(const Strings& names);
Remedies install_libstdcxx(const Report& report);
Remedies install_numpy_1(const Python& python);

/// The distribution whose table of releases has the GPU builds of a framework or package; empty if none has.
std::string advised_distribution(const Component& component, const Knowledge& knowledge);
/// The newest major version of CUDA that the driver and every card support, if the build's own is too new for them.
std::optional<int> older_cuda_that_suits(const Report& report, const Component& component);

}  // namespace gpuprep
