#pragma once

#include "fs/filesystem.h"
#include "model/component.h"

// Finds the project that an environment is made from. Each function returns the path of the project's manifest, or an
// empty string if the environment belongs to no project of that tool.
namespace gpuprep {

std::string pixi_manifest(const std::string& prefix, const Filesystem& files);
std::string uv_manifest(const std::string& prefix, const Environment& environment, const Filesystem& files);
/// An environment in Poetry's cache does not record its project. The project is looked for in and above each of
/// `directories` and the working directory, and among the editable installs, and is known by the environment's name.
std::string poetry_manifest(const Python& python, Strings directories, const Filesystem& files);

/// The other way round: the prefix of the environment that Poetry's cache holds for a project's directory. It is empty
/// if there is none.
std::string cached_poetry_environment(const std::string& project, const Environment& environment,
                                      const Filesystem& files);

}  // namespace gpuprep
