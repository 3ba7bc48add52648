#pragma once

#include "packages/describe.h"
#include "packages/memory.h"

namespace gpuprep {

/// What a package's data cannot say. Any of these may be null.
struct Hooks {
  /// Reads the installed files for the kind of build and its CUDA. `build` has its path, version and pins.
  void (*describe)(Component& component, const Installation& installation) = nullptr;
  /// Carries out a `[[load]]` row that has `hook = true`.
  void (*load)(const Component& component, const Installation& installation, Loading& loading) = nullptr;
  MemorySettings (*limit_memory)(const Component& component, const MemoryPolicy& policy,
                                 const Environment& environment) = nullptr;
  /// As `describe`, for a program that links `library`, one of the package's `native_libraries`.
  void (*describe_native)(Component& component, const std::string& library, const Installation& installation) = nullptr;
  /// For a package other than a framework: the file that a `[[load]]` row with `hook = true` loads; empty for none.
  std::string (*choose_file)(Component& component, const Installation& installation) = nullptr;
};

Hooks hooks_of(const PackageData& data);
Strings hook_names();

/// The built-in data and the site's own, checked against the hooks that there are.
Result<std::shared_ptr<const Knowledge>> load_knowledge(const Filesystem& files, const Environment& environment);

}  // namespace gpuprep
