#pragma once

#include "packages/installation.h"
#include "packages/loading.h"

// Makes a `Build` from a package's files, its data and its hooks.
namespace gpuprep {

/// None if the package is not installed.
std::optional<Component> describe_package(const PackageData& data, const Installation& installation);

/// Describes a program or library that uses CUDA or a framework's native library. None if it uses neither.
/// `loading` holds the process that it is, or that will `dlopen` it.
std::optional<Component> describe_native(const std::string& path, Loading loading, const Installation& installation);

/// Adds what follows from the data, once the kind, the version and the CUDA of a build are known.
void apply_data(Component& component, const Installation& installation);
/// Puts a build's values in place of `{version}`, `{cuda}` and `{toolkit}`.
std::string fill_in(std::string text, const Component& component);
/// A build of no known version, such as a source tree, need not have a file that only later releases have.
std::vector<Load> loads_of(const Component& component);
/// Whether the framework checks its libraries at start-up, and leaves the GPU alone if one fails.
bool checks_libraries(const Component& component, const Environment& environment);
/// The name by which a build opens a library that its data gives by stem or by soname.
Soname soname_opened(const Component& component, const std::string& library, const NvidiaData& nvidia);
/// The file that a `[[load]]` row means; if there is none, a path that stands for it.
std::string file_loaded(const Component& component, const std::string& pattern, const Installation& installation);

/// Marks a build as half-installed or unreadable, by the failure to read one of its files.
void mark_unusable(Component& component, const std::string& path, const Error& error);
/// Takes the architectures from the GPU code in a library.
void read_architectures(Component& component, const std::string& path, ObjectCache& cache);

}  // namespace gpuprep
