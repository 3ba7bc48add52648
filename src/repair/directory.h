#pragma once

#include "model/component.h"
#include "model/path_fix.h"

// How a link directory reaches a program.
namespace gpuprep {

/// The name that a directory's content gives it.
std::string directory_name(const LinkDirectory& directory);
/// The variables that bring a directory into effect.
VariableChanges directory_changes(const LinkDirectory& directory, const Environment& environment);
/// The variables that a fix sets when a component is imported. Those that are set already stay.
VariableChanges fix_changes(const PathFix& fix, const Component& component, const Environment& environment);

}  // namespace gpuprep
