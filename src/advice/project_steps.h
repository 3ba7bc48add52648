#pragma once

#include "advice/installed.h"

// The commands that write a cure into a project's manifest, so that its next sync keeps the cure.
namespace gpuprep {

/// The commands that make `install` in a uv or Poetry project. Its index serves only the packages in `indexed`, and a
/// requirement keeps the marker and the group that the user gave it. If a command would replace a source or a marker of
/// the user's, the result is one manual remedy instead.
Remedies add_to_project(const Remedy::Install& install, const InstalledWheels& installed, const Knowledge& knowledge,
                        const Filesystem& files);

/// The command that tells pixi that the machine can run CUDA `major`. There is none if the manifest already declares
/// a version from `major` up to the driver's.
Remedies declare_cuda_to_pixi(const PackageManager& manager, int major, const std::optional<Version>& driver_cuda,
                              const std::string& cpu, const Filesystem& files);

}  // namespace gpuprep
