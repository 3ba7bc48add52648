// Programs and libraries that link CUDA, HIP or a framework's native library.
#include "packages/describe.h"
#include "packages/hooks/hooks.h"
#include "packages/replay.h"

#include "packages/toolkit.h"

namespace gpuprep {

std::optional<Build> describe_native(const std::string& path, Loading loading, const Installation& installation) {
  const Knowledge& knowledge = installation.knowledge;
  Build build;
  build.data = &knowledge.native;
  build.name = knowledge.native.name;
  build.title = paths::name(path);
  build.path = path;
  build.native = true;
  build.kind = BuildKind::cuda;
  Loaded loaded = load_native(path, installation.cache, loading);
  loaded.lookups.push_back({paths::name(path), "", LibraryState::found, path});
  bool uses_gpu = false;
  for (const PackageData& data : knowledge.frameworks) {
    for (const std::string& stem : data.native_libraries) {
      const auto named = [&](const Lookup& lookup) { return Soname(lookup.name).stem() == stem; };
      const auto library = std::find_if(loaded.lookups.begin(), loaded.lookups.end(), named);
      uses_gpu = uses_gpu || library != loaded.lookups.end();
      if (library == loaded.lookups.end() || library->state != LibraryState::found ||
          hooks_of(data).describe_native == nullptr)
        continue;
      build.data = &data;
      build.name = data.name;
      build.title = data.title;
      hooks_of(data).describe_native(build, library->path, installation);
      apply_data(build, installation);
      return build;
    }
  }
  for (const Toolkit* toolkit : all_toolkits) {
    if (toolkit->describe_program(build, loaded, installation)) return build;
  }
  for (const Lookup& lookup : loaded.lookups)
    uses_gpu = uses_gpu || is_driver(Soname(lookup.name)) || knowledge.is_gpu_library(Soname(lookup.name));
  return uses_gpu ? std::optional(build) : std::nullopt;
}

}  // namespace gpuprep
