#pragma once

#include "model/report.h"
#include "packages/installation.h"
#include "packages/loading.h"

// What all ROCm builds have in common.
namespace gpuprep {

/// Makes a build a ROCm one. `core` is the library that links HIP and holds its kernels.
void describe_rocm(Build& build, const std::string& core, const Installation& installation);

/// Opens what HIP opens for itself when it starts.
void open_hip_parts(const Installation& installation, Loading& loading);

/// Opens the ROCm libraries that `path` lacks from the environment's ROCm wheels, as their `rocm_sdk` module does.
void preload_rocm_wheels(const std::string& path, const Installation& installation, Loading& loading);

/// Identifies the ROCm libraries that a build has loaded, and adds their GPU code to its own.
void describe_rocm_libraries(FrameworkReport& framework, const Installation& installation);

}  // namespace gpuprep
