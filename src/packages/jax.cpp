// Sources: jax_plugins/xla_cuda12/__init__.py, jax/_src/xla_bridge.py and jaxlib/xla_client.py in JAX's wheels.
#include "base/units.h"
#include "knowledge/nvidia.h"
#include "packages/framework.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

/// The first `inside` under an entry of `sys.path`, as for a namespace package.
std::optional<std::string> on_python_path(const Installation& installation, const std::string& inside) {
  for (const std::string& site : installation.python->path) {
    if (has(installation.store.names_in(site), inside.substr(0, inside.find('/'))) &&
        real_filesystem().exists(site + "/" + inside))
      return site + "/" + inside;
  }
  return std::nullopt;
}

void read_jax_platforms(Build& build, const Environment& environment) {
  const std::string listed = environment.text("JAX_PLATFORMS");
  const Strings platforms = words(listed, ", ");
  build.quirks.insists = has(platforms, "cuda") || has(platforms, "gpu");
  if (!platforms.empty() && platforms[0] != "cuda" && platforms[0] != "gpu")
    build.quirks.declined = "JAX_PLATFORMS=" + listed;
  if (platforms.empty() && environment.text("JAX_PLATFORM_NAME") == "cpu")
    build.quirks.declined = "JAX_PLATFORM_NAME=cpu";
}

void describe_jax_plugin(Build& build, const std::string& plugin, int major, const Installation& installation) {
  build.kind = BuildKind::cuda;
  build.cuda = Version{major};
  build.facts["plugin"] = plugin;
  build.with_cuda = formatted("jax[cuda{}]=={}", major, build.version.value_or("0.*"));
  const std::string source = real_filesystem().read(plugin + "/__init__.py").value_or("");
  if (contains(source, "_load_nvidia_libraries()")) build.facts["preloads"] = "";
  if (const Distribution* package = installation.python->package(formatted("jax-cuda{}-plugin", major));
      package != nullptr && !build.conda) {
    build.pins = parse_pins(real_filesystem().read(package->record + "/METADATA").value_or(""), false);
  }
  const auto pin = build.pins.find(nvidia_library("libcudnn")->wheel_for(major));
  const Version cudnn =
      (pin != build.pins.end() ? least_version(pin->second) : std::nullopt).value_or(Version{9}).release();
  build.facts["libcudnn"] = formatted("libcudnn.so.{}", cudnn.part(0));
  build.version_rules.push_back({"libcudnn", cudnn, Need::feature});
  if (installation.environment.text("JAX_SKIP_CUDA_CONSTRAINTS_CHECK").empty()) {
    build.facts["checks"] = "";
    for (const char* stem : {"libcudart", "libcublas"}) build.version_rules.push_back({stem, {12, 1}, Need::gpu});
    build.version_rules.push_back({"libcusparse", {12, 1}, Need::gpu});
    if (contains(source, "== 91000")) build.version_rules.push_back({"libcudnn", {0}, Need::gpu, Version{9, 10, 0}});
    if (contains(source, "< 91001"))
      build.version_rules.push_back({"libcudnn", {9, 10, 1}, Need::gpu, {}, Version{12, 9}});
  }
  // It compiles for whatever card there is, down to the oldest that its CUDA supports.
  build.architectures = {{major >= 13 ? Version{7, 5} : Version{5, 2}, true, 0}};
  build.quirks.compiles_for_card = true;
  build.quirks.needs_device_node = true;
  build.quirks.raises_with_old_driver = true;
  read_jax_platforms(build, installation.environment);

  build.xla_data_dir = installation.environment.get("CUDA_ROOT");
  for (const char* wheel : {"nvidia/cu13", "nvidia/cuda_nvcc"}) {
    if (!build.xla_data_dir) build.xla_data_dir = on_python_path(installation, wheel);
  }
  const std::string wheel = major >= 13 ? "/nvidia/cu13" : "/nvidia/cuda_nvcc";
  build.xla_roots = {installation.environment.text("CUDA_HOME"),
                     "/usr/local/cuda",
                     "/opt/cuda",
                     plugin + "/../.." + wheel,
                     plugin + "/cuda",
                     plugin + "/../../../../.."};
  std::erase(*build.xla_roots, "");
}

void describe_jax(Build& build, const Installation& installation) {
  identify_package(build, *installation.python, {"jax"});
  if (!real_filesystem().is_file(build.path + "/__init__.py"))
    return mark_unreadable(build, build.path + " has no __init__.py");
  if (!on_python_path(installation, "jaxlib/__init__.py"))
    return mark_unreadable(build, "jaxlib, which holds its compiled part, is not installed");
  const std::string same = build.version ? "==" + *build.version : "";
  build.alternatives = {
      {{"jax[cuda13]" + same}, {"jaxlib=*=cuda13*"}, 13, {7, 5}, {99}, {"jax-cuda12-plugin", "jax-cuda12-pjrt"}},
      {{"jax[cuda12]" + same}, {"jaxlib=*=cuda12*"}, 12, {5, 2}, {99}, {"jax-cuda13-plugin", "jax-cuda13-pjrt"}}};
  if (Version::parse(build.version.value_or("1")) < Version{0, 7, 2})
    build.alternatives.erase(build.alternatives.begin());
  for (const int major : {12, 13}) {
    if (const auto plugin = on_python_path(installation, formatted("jax_plugins/xla_cuda{}/__init__.py", major))) {
      return describe_jax_plugin(build, paths::parent(*plugin), major, installation);
    }
  }
  const auto& packages = installation.python->packages;
  const bool rocm = std::any_of(packages.begin(), packages.end(),
                                [](const Distribution& p) { return p.name.starts_with("jax-rocm"); });
  const Distribution* jaxlib = installation.python->package("jaxlib");
  const bool built_in = jaxlib != nullptr && contains(jaxlib->version, "cuda");
  build.kind = rocm ? BuildKind::rocm : built_in ? BuildKind::unknown : BuildKind::cpu;
  build.remark =
      built_in ? "jaxlib " + jaxlib->version + " is from before the CUDA plugins" : "no CUDA plugin is installed";
}

void replay_jax(const Build& build, const Installation& installation, Loading& loading) {
  if (const auto common = on_python_path(installation, "jaxlib/libjax_common.so"))
    loading.open(*common, {}, Need::start);
  if (build.kind != BuildKind::cuda) return;
  const auto soname = [&](const std::string& stem) {
    if (stem == "libnccl" || stem == "libnvshmem_host") return stem + (stem == "libnccl" ? ".so.2" : ".so.3");
    return stem == "libcudnn" ? build.facts.at(stem) : toolkit_soname(stem, *build.cuda);
  };
  const Strings preloaded{"libcudart",   "libnvrtc",    "libcublas", "libcublasLt",     "libnccl", "libcupti",
                          "libcusparse", "libcusolver", "libcufft",  "libnvshmem_host", "libcudnn"};
  for (const std::string& stem : build.facts.contains("preloads") ? preloaded : Strings()) {
    // It tries the wheels of both CUDA majors, whichever it was built for.
    const NvidiaLibrary& row = *nvidia_library(stem);
    if (const auto own = on_python_path(installation, formatted("nvidia/{}", row.directory))) {
      loading.attempt(*own + "/lib/" + (row.apart ? soname(stem) : toolkit_soname(stem, {12})));
    }
    if (const auto shared = row.apart ? std::nullopt : on_python_path(installation, "nvidia/cu13"))
      loading.attempt(*shared + "/lib/" + toolkit_soname(stem, {13}));
  }
  const bool checks = build.facts.contains("checks");
  const std::string extensions = formatted("jax_cuda{}_plugin", build.cuda->part(0));
  const std::string directory =
      on_python_path(installation, extensions).value_or(paths::parent(build.path) + "/" + extensions);
  // Its checks end at the first failure.
  if (!loading.open(directory + "/_versions.so", {}, checks ? Need::gpu : Need::optional))
    loading.reached(Reach::never);
  for (const auto& [stem, function] : {std::pair{"libcudart", "cudaRuntimeGetVersion"},
                                       {"libcudnn", "cudnnGetVersion"},
                                       {"libcufft", "cufftGetVersion"},
                                       {"libcupti", "cuptiGetVersion"},
                                       {"libcublas", "cublasGetProperty"},
                                       {"libcusparse", "cusparseGetProperty"}}) {
    const bool basic = has(Strings{"libcudart", "libcudnn", "libcublas"}, stem);
    const Need need = checks ? Need::gpu : basic ? Need::feature : Need::optional;
    if (!loading.call(soname(stem), "_versions", function, need)) loading.reached(Reach::never);
  }
  loading.open(std::string(driver_soname), "_versions", Need::gpu);
  loading.open(build.facts.at("plugin") + "/xla_cuda_plugin.so", {}, Need::gpu);
  loading.open_cudnn_parts();
  loading.open(soname("libcusolver"), "_versions", Need::optional);
  loading.open(soname("libnccl"), "xla_cuda_plugin", Need::optional);
}

MemorySettings jax_memory(const Build& /*build*/, const MemoryPolicy& policy, const Environment& environment) {
  MemorySettings settings;
  if (policy.growth && !environment.get("XLA_PYTHON_CLIENT_PREALLOCATE")) {
    settings.changes.push_back({"XLA_PYTHON_CLIENT_PREALLOCATE", "false", "JAX takes GPU memory on demand"});
  }
  if (const auto fraction = policy.fraction()) {
    // Every release reads the older name, and newer ones raise if both are set.
    const char* variable =
        environment.get("XLA_CLIENT_MEM_FRACTION") ? "XLA_CLIENT_MEM_FRACTION" : "XLA_PYTHON_CLIENT_MEM_FRACTION";
    settings.changes.push_back({variable, fraction, "limits JAX to " + format_bytes(*policy.share_bytes())});
    settings.enforced = environment.text("XLA_PYTHON_CLIENT_ALLOCATOR") != "platform";
  }
  return settings;
}

constexpr std::string_view jax_trial = R"(
import jax, jax.numpy as jnp
def count():
    return sum(device.platform == "gpu" for device in jax.devices())
usable = count
def compute():
    product = jnp.ones((8, 8)) @ jnp.ones((8, 8))
    image = jax.lax.conv(jnp.ones((1, 4, 8, 8)), jnp.ones((4, 4, 3, 3)), (1, 1), "VALID")
    return float(product.ravel()[0]), float(image.ravel()[0])
)";

}  // namespace

Framework jax_framework() { return {"jax", "JAX", "jax", describe_jax, replay_jax, jax_memory, jax_trial}; }

}  // namespace gpuprep
