#pragma once

#include "advice/installed.h"

// The commands that write a cure into a project's manifest, so that its next sync keeps the cure.
namespace gpuprep {

/// The commands that make `install` in a uv or Poetry project, and then take the `replaced` packages out of its main
/// dependencies and of the section that is cured. The index serves only the packages in `indexed`, and a requirement
/// keeps the marker and the group that the user gave it. If a command would replace a source or a marker of the user's,
/// the result is one manual remedy instead.
Remedies edit_project(const Remedy::Install& install, const Strings& replaced, const InstalledWheels& installed,
                      const Knowledge& knowledge, const Filesystem& files);

}  // namespace gpuprep
