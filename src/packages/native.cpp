// Programs and libraries that link CUDA or libtensorflow.
#include "knowledge/nvidia.h"
#include "packages/framework.h"

namespace gpuprep {
namespace {

/// Everything that loading `path` asks for, found or not.
Loaded native_lookups(const std::string& path, Loading& loading) {
  const bool is_program = loading.model().is_program(loading.store().file(path));
  Loaded loaded = is_program ? loading.model().startup() : loading.attempt(path);
  if (!is_program) loading.record(loaded, Need::start);
  return loaded;
}

void replay_native(const Build& build, const Installation& /*installation*/, Loading& loading) {
  if (!native_lookups(build.path, loading).ok() || build.kind != BuildKind::cuda) return;
  if (build.name == "tensorflow") return replay_tensorflow_cuda(build, loading);
  loading.open(std::string(driver_soname),
               loading.has_loaded("libcudart") ? "libcudart" : paths::name(loading.store().real_path(build.path)),
               Need::gpu);
  loading.open_cudnn_parts();
}

}  // namespace

std::optional<Build> describe_native(const std::string& path, Loading loading, const Installation& installation) {
  Build build;
  build.name = "native";
  build.title = paths::name(path);
  build.path = path;
  build.native = true;
  build.kind = BuildKind::cuda;
  Loaded loaded = native_lookups(path, loading);
  loaded.lookups.push_back({paths::name(path), "", LibraryState::found, path});
  bool uses_gpu = false;
  for (const Lookup& lookup : loaded.lookups) {
    const std::string stem = stem_of(lookup.name);
    const bool tensorflow = stem == "libtensorflow" || stem == "libtensorflow_cc";
    if (tensorflow && lookup.state == LibraryState::found) {
      describe_libtensorflow(build, loading.model().loaded_path("libtensorflow_cc").value_or(lookup.path),
                             installation);
      return build;
    }
    uses_gpu = uses_gpu || tensorflow || stem == "libcuda" || nvidia_library(stem) != nullptr;
    if (stem == "libcudart" || (stem == "libcublas" && !build.cuda)) {
      build.cuda = Version::parse(text_after(lookup.name, ".so.").value_or(""));
      if (build.cuda) build.cuda = Version{build.cuda->part(0)};
    }
  }
  // nvcc links the runtime statically, so GPU code may be the only sign. It may also be in a library of the program's.
  read_architectures(build, path, installation.store);
  for (const Lookup& lookup : loaded.lookups) {
    const bool system =
        lookup.rule == "ld.so.cache" || lookup.rule == "default folder" || nvidia_library(lookup.name) != nullptr;
    if (build.architectures.empty() && !system) read_architectures(build, lookup.path, installation.store);
  }
  if (!uses_gpu && build.architectures.empty()) return std::nullopt;
  return build;
}

Framework native_framework() {
  const auto memory = [](const Build&, const MemoryPolicy&, const Environment&) { return MemorySettings(); };
  return {"native", "", "", nullptr, replay_native, memory, ""};
}

}  // namespace gpuprep
