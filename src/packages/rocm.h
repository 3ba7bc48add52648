#pragma once

#include "packages/installation.h"
#include "packages/loading.h"

// What the frameworks' hooks share for their ROCm builds.
namespace gpuprep {

/// Makes a build a ROCm one. `core` is the library that links HIP and holds its kernels.
void describe_rocm(Component& component, const std::string& core, const Installation& installation);

/// Opens the ROCm libraries that `path` lacks from the environment's ROCm wheels, as their `rocm_sdk` module does.
void preload_rocm_wheels(const std::string& path, const Installation& installation, Loading& loading);

}  // namespace gpuprep
