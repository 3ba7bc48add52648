// Sources: jax_plugins/xla_cuda12/__init__.py, jax/_src/xla_bridge.py and jaxlib/xla_client.py in JAX's wheels.
#include "base/units.h"
#include "knowledge/words.h"
#include "packages/hooks/hooks.h"
#include "python/distributions.h"
#include "vendors/amd/builds.h"
#include "vendors/data_rows.h"

namespace gpuprep {
namespace {

void read_jax_platforms(Component& component, const Environment& environment) {
  const std::string listed = environment.text("JAX_PLATFORMS");
  const Strings platforms = words(listed, ", ");
  const std::string own = component.kind == BuildKind::rocm ? "rocm" : "cuda";
  component.settings.requires_gpu = has(platforms, own) || has(platforms, "gpu");
  if (!platforms.empty() && platforms[0] != own && platforms[0] != "gpu")
    component.settings.selects_cpu = {"JAX_PLATFORMS", listed};
  if (has(platforms, "gpu")) {
    component.settings.invalid = {"JAX_PLATFORMS", listed, replace_all(listed, "gpu", own), say::jax::gpu_platform()};
  }
  if (platforms.empty() && environment.text("JAX_PLATFORM_NAME") == "cpu")
    component.settings.selects_cpu = {"JAX_PLATFORM_NAME", "cpu"};
}

void describe_jax_plugin(Component& component, const std::string& plugin, const Installation& installation) {
  component.kind = BuildKind::cuda;
  component.code.cuda = Version::parse(*text_after(paths::name(plugin), "xla_cuda"));
  component.xla.directory = plugin;
  const std::string source = installation.files().read(plugin + "/__init__.py").value_or("");
  if (contains(source, "_load_nvidia_libraries()")) component.loads.preloads = component.data->libraries.preloads;
  // Without its checks at start-up, nothing keeps the plugin from a GPU that will not work.
  component.loads.has_checks = contains(source, "_check_cuda_versions(");
  component.quirks.raises_without_gpu = !component.loads.has_checks;
  const Distribution* extensions = installation.python->package(component.fill_in("jax-cuda{cuda}-plugin"));
  const Distribution* jaxlib = installation.python->package("jaxlib");
  if (extensions != nullptr && !component.origin.conda) {
    for (const auto& [name, pin] : read_pins(installation.files(), *extensions)) component.origin.pins[name] = pin;
  }
  if (extensions != nullptr && jaxlib != nullptr &&
      Version::parse(extensions->version) != Version::parse(jaxlib->version)) {
    // jaxlib/plugin_support.py then hides the plugin's modules, such as those for linear algebra.
    component.origin.mismatched_part = {extensions->name + " " + extensions->version, "jaxlib " + jaxlib->version};
  }
  read_jax_platforms(component, installation.environment);
  for (const char* wheel : {"nvidia/cu13", "nvidia/cuda_nvcc"}) {
    if (!component.xla.data_directory) component.xla.data_directory = installation.on_python_path(wheel);
  }
}

void describe_jax_rocm_plugin(Component& component, const std::string& plugin, const Installation& installation) {
  component.loads.plugin = paths::name(plugin).substr(std::string_view("xla_").size());
  describe_rocm(component, plugin + "/xla_rocm_plugin.so", installation);
  read_jax_platforms(component, installation.environment);
}

void describe_jax(Component& component, const Installation& installation) {
  if (!installation.on_python_path("jaxlib/__init__.py")) {
    return component.set_kind(BuildKind::broken, say::jax::no_jaxlib());
  }
  if (const auto plugin = installation.on_python_path("jax_plugins/xla_cuda[0-9][0-9]/__init__.py")) {
    return describe_jax_plugin(component, paths::parent(*plugin), installation);
  }
  if (const auto plugin = installation.on_python_path("jax_plugins/xla_rocm[0-9]*/__init__.py"))
    return describe_jax_rocm_plugin(component, paths::parent(*plugin), installation);
  const auto& packages = installation.python->packages;
  const Distribution* jaxlib = installation.python->package("jaxlib");
  if (std::any_of(packages.begin(), packages.end(),
                  [](const Distribution& p) { return p.name.starts_with("jax-rocm"); })) {
    component.set_kind(BuildKind::unknown, say::jax::partial_rocm_plugin());
  } else if (jaxlib != nullptr && contains(jaxlib->version, "cuda")) {
    component.set_kind(BuildKind::unknown, say::jax::old_jaxlib(jaxlib->version));
  } else {
    component.set_kind(BuildKind::cpu, say::jax::no_plugin());
  }
}

/// It tries the wheels of CUDA 12 and 13, whichever it was built for.
void preload_jax_wheels(const Component& component, const Installation& installation, Loading& loading) {
  const NvidiaData& nvidia = installation.knowledge.nvidia;
  for (const std::string& stem : component.loads.preloads) {
    const NvidiaLibrary& row = nvidia.at(stem);
    if (const auto own = installation.on_python_path("nvidia/" + row.directory)) {
      loading.attempt(
          *own + "/lib/" +
          (row.separate ? soname_opened(component, stem, installation.knowledge) : row.soname_for({12})).str());
    }
    if (const auto shared = row.separate ? std::nullopt : installation.on_python_path("nvidia/cu13")) {
      loading.attempt(*shared + "/lib/" + row.soname_for({13}).str());
    }
  }
}

MemorySettings limit_jax(const Component& /*component*/, const MemoryPolicy& policy, const Environment& environment) {
  const auto fraction = policy.fraction();
  if (!fraction) return {};
  // Every release reads the older name, and newer ones raise if both are set.
  const char* variable =
      environment.get("XLA_CLIENT_MEM_FRACTION") ? "XLA_CLIENT_MEM_FRACTION" : "XLA_PYTHON_CLIENT_MEM_FRACTION";
  return {{{variable, fraction, "limits JAX to " + format_bytes(*policy.share_bytes())}},
          environment.text("XLA_PYTHON_CLIENT_ALLOCATOR") != "platform"};
}

}  // namespace

Hooks jax_hooks() { return {describe_jax, preload_jax_wheels, limit_jax}; }

}  // namespace gpuprep
