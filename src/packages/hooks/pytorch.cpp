// Sources: torch/__init__.py, torch/version.py and c10/cuda/CUDAAllocatorConfig.h in PyTorch's wheels.
#include "base/units.h"
#include "knowledge/words.h"
#include "packages/hooks/hooks.h"
#include "python/distributions.h"
#include "vendors/amd/builds.h"
#include "vendors/nvidia/builds.h"

namespace gpuprep {
namespace {

constexpr const char* global_dependencies = "/lib/libtorch_global_deps.so";

/// Which wheels `torch/__init__.py` loads by full path, and when. Each release differs, so the file is read.
void read_pytorch_preloads(Component& component, std::string_view source) {
  const size_t start = source.find("def _preload_cuda_deps");
  const size_t end = source.find("USE_RTLD_GLOBAL_WITH_LIBTORCH or", start);
  if (start == std::string_view::npos || end == std::string_view::npos) return;
  source = source.substr(start, end - start);
  for (const std::string& line : split(source, "\n")) {
    const size_t pattern = line.find(".so.*[0-9]");
    const size_t stem = line.rfind("lib", pattern);
    if (pattern == std::string::npos || stem == std::string::npos || contains(line, "required=False")) continue;
    // Rows of the table are for after a failure. From 2.6 to 2.9 a few calls are not.
    add_once(contains(line, "_preload") ? component.loads.constant_preloads : component.loads.preloads,
             line.substr(stem, pattern - stem));
  }
  component.loads.skips_absent_preloads = contains(source, "_preload_cuda_deps(required=False)");
  if (component.loads.skips_absent_preloads || contains(source, "_preload_cuda_deps()"))
    component.loads.constant_preloads = component.loads.preloads;
}

void describe_pytorch(Component& component, const Installation& installation) {
  const auto text = installation.files().read(component.path + "/version.py");
  if (!text) return mark_unusable(component, component.path + "/version.py", text.error());
  const auto version = assigned_value(*text, "__version__");
  if (!version) return component.set_kind(BuildKind::broken, say::pytorch::no_version(component.path));
  if (!component.version) component.version = version;
  component.code.cuda = Version::parse(assigned_value(*text, "cuda").value_or(""));
  if (const std::string path = component.path + global_dependencies; !installation.files().exists(path))
    component.loads.lacking = path;
  if (const auto hip = Version::parse(assigned_value(*text, "hip").value_or(""))) {
    component.code.rocm = hip->release();
    return describe_rocm(component, component.path + "/lib/libtorch_hip.so", installation);
  }
  if (!component.code.cuda) return component.set_kind(BuildKind::cpu, say::pytorch::no_cuda());
  component.kind = BuildKind::cuda;
  // Before 2.0 the kernels were split off.
  for (const char* library : {"/lib/libtorch_cuda.so", "/lib/libtorch_cuda_cu.so"}) {
    if (component.code.architectures.empty())
      read_architectures(component, component.path + library, installation.cache);
  }
  read_pytorch_preloads(component, installation.files().read(component.path + "/__init__.py").value_or(""));
}

std::optional<std::string> pytorch_wheel_file(const Component& component, const std::string& stem,
                                              const Installation& installation) {
  const NvidiaLibrary* row = installation.knowledge.nvidia.library(Soname(stem));
  if (row == nullptr) return std::nullopt;
  for (const std::string& site : installation.python->path) {
    for (const std::string& inside :
         {"nvidia/" + row->directory, component.fill_in("nvidia/cu{cuda}"), row->directory}) {
      const Strings found = installation.files().glob(site, formatted("{}/lib/{}.so.*[0-9]", inside, stem));
      if (!found.empty()) return found.front();
    }
  }
  return std::nullopt;
}

/// Loads the wheels in order, and returns whether all are there. The first that is absent or fails ends it, and fails
/// the import if it is `required`.
bool preload_pytorch_wheels(const Component& component, const Installation& installation, Loading& loading,
                            bool required) {
  bool loads = true;
  for (const std::string& stem : required ? component.loads.preloads : component.loads.constant_preloads) {
    const auto path = pytorch_wheel_file(component, stem, installation);
    if (!path && !required && component.loads.skips_absent_preloads) continue;
    if (!path) return false;
    const Loaded loaded = loads ? loading.attempt(*path) : Loaded();
    if (!loaded.ok() && required) loading.record(loaded, Need::start);
    loads = loads && loaded.ok();
  }
  return true;
}

void load_pytorch_dependencies(const Component& component, const Installation& installation, Loading& loading) {
  const std::string global = component.path + global_dependencies;
  if (component.kind == BuildKind::rocm && installation.files().exists(component.path + "/_rocm_init.py"))
    preload_rocm_wheels(component.path + "/lib/libtorch_hip.so", installation, loading);
  Loaded loaded = loading.attempt(global, {}, true);
  if (!loaded.ok()) {
    // After a failure it wants every wheel, even those that it does not link.
    if (preload_pytorch_wheels(component, installation, loading, true)) loaded = loading.attempt(global, {}, true);
  } else if (loading.has_loaded("libcudart.so")) {
    preload_pytorch_wheels(component, installation, loading, false);
  }
  loading.record(loaded, Need::start);
}

MemorySettings limit_pytorch(const Component& component, const MemoryPolicy& policy, const Environment& environment) {
  constexpr std::string_view key = "per_process_memory_fraction";
  const auto fraction = policy.fraction();
  // Earlier releases raise on the key.
  if (!fraction || component.release() < Version{2, 10}) return {};
  // It reads only the first of these that is set.
  std::string variable = "PYTORCH_CUDA_ALLOC_CONF";
  for (const char* other : {"PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}) {
    const bool is_read = component.kind == BuildKind::rocm || !contains(other, "HIP");
    if (is_read && !environment.get(variable) && environment.get(other)) variable = other;
  }
  Strings options = words(environment.text(variable), ",");
  std::erase_if(options, [&](const std::string& option) { return trim(option).starts_with(key); });
  options.push_back(formatted("{}:{}", key, *fraction));
  return {{{variable, join(options, ","), "limits PyTorch's allocator to " + format_bytes(*policy.share_bytes())}},
          true};
}

}  // namespace

Hooks pytorch_hooks() { return {describe_pytorch, load_pytorch_dependencies, limit_pytorch}; }

}  // namespace gpuprep
