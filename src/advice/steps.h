#pragma once

#include "advice/solver.h"

// The commands that carry out a solution. None uninstalls before all that can fail to download has been installed.
namespace gpuprep {

/// The environment's own tool, for conda packages or for wheels.
PackageManager manager_of(const Report& report, bool conda);

/// Each after the first is a next step. The result is one manual remedy if a wheel cannot be fetched again, or if
/// only the user can edit the project.
Remedies wheel_steps(const Solution& solution, const Solver& solver, const InstalledWheels& installed,
                     const Report& report, const Filesystem& files);
/// `cuda` is the major version that the packages need of the driver, if it is new to the environment.
Remedies conda_steps(const Strings& requirements, const Strings& afresh, std::optional<int> cuda, const Report& report,
                     const std::string& cpu, const Filesystem& files);

/// Whether the steps begin with something that only a person can do.
bool is_manual(const Remedies& steps);
/// Whether the interpreter's distributor forbids installing into it, as PEP 668 lets it.
bool is_externally_managed(const Python& python, const Filesystem& files);

}  // namespace gpuprep
