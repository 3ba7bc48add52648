// Programs and libraries that link CUDA, HIP or a framework's native library.
#include "packages/describe.h"
#include "packages/hooks/hooks.h"
#include "packages/replay.h"

#include "packages/rocm.h"

namespace gpuprep {
namespace {

/// Its kernels may be in a library of its own.
bool describe_hip_program(Build& build, const Loaded& loaded, const Installation& installation) {
  const AmdData& amd = installation.knowledge.amd;
  const auto of_rocm = [&](const Lookup& lookup) { return amd.library(Soname(lookup.name)) != nullptr; };
  if (std::none_of(loaded.lookups.begin(), loaded.lookups.end(), of_rocm)) return false;
  describe_rocm(build, build.path, installation);
  for (const Lookup& lookup : loaded.lookups) {
    if (build.code.empty() && !of_rocm(lookup) && !lookup.found_by.is_system())
      describe_rocm(build, lookup.path, installation);
  }
  return true;
}

}  // namespace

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
  for (const Lookup& lookup : loaded.lookups) {
    const Soname soname(lookup.name);
    const NvidiaLibrary* row = knowledge.nvidia.library(soname);
    uses_gpu = uses_gpu || is_driver(soname) || row != nullptr;
    if (row != nullptr && row->names_cuda && soname.major() && (!build.cuda || row->stem == "libcudart")) {
      build.cuda = Version{*soname.major()};
    }
  }
  // nvcc links the runtime statically, so GPU code may be the only sign. It may also be in a library of the program's.
  read_architectures(build, path, installation.cache);
  for (const Lookup& lookup : loaded.lookups) {
    const bool system = lookup.found_by.is_system() || knowledge.nvidia.library(Soname(lookup.name)) != nullptr;
    if (build.architectures.empty() && !system) read_architectures(build, lookup.path, installation.cache);
  }
  if (!build.cuda && build.architectures.empty() && describe_hip_program(build, loaded, installation)) return build;
  if (!uses_gpu && build.architectures.empty()) return std::nullopt;
  return build;
}

}  // namespace gpuprep
