// Sources: torch/__init__.py, torch/cuda/__init__.py and c10/cuda/CUDAAllocatorConfig.h in PyTorch's wheels.
#include "base/units.h"
#include "knowledge/nvidia.h"
#include "packages/framework.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

/// Which wheels `torch/__init__.py` loads by full path, and when. Each release differs, so the file is read.
void read_pytorch_preloads(Build& build, std::string_view source) {
  const size_t start = source.find("def _preload_cuda_deps");
  const size_t end = source.find("USE_RTLD_GLOBAL_WITH_LIBTORCH or", start);
  if (start == std::string_view::npos || end == std::string_view::npos) return;
  source = source.substr(start, end - start);
  Strings stems;
  for (const std::string& line : split(source, "\n")) {
    const size_t pattern = line.find(".so.*[0-9]");
    const size_t stem = line.rfind("lib", pattern);
    // Rows of the table, and not calls such as _preload_cuda_lib("nvtx", …, required=False).
    if (pattern != std::string::npos && stem != std::string::npos && !contains(line, "_preload")) {
      add_once(stems, line.substr(stem, pattern - stem));
    }
  }
  build.facts["preloads"] = join(stems, " ");
  if (contains(source, "_preload_cuda_deps()")) build.facts["always preloads"] = "";
}

void describe_pytorch(Build& build, const Installation& installation) {
  identify_package(build, *installation.python, {"torch", "pytorch"});
  const auto text = real_filesystem().read(build.path + "/version.py");
  const auto source = real_filesystem().read(build.path + "/__init__.py");
  if (!text || !source) return mark_unreadable(build, (text ? source : text).error().message);
  const auto version = assigned_value(*text, "__version__");
  if (!version) return mark_unreadable(build, build.path + "/version.py names no version");
  const std::string release = version->substr(0, version->find('+'));
  if (!build.version) build.version = version;
  build.cuda = Version::parse(assigned_value(*text, "cuda").value_or(""));
  build.kind = assigned_value(*text, "hip") ? BuildKind::rocm : build.cuda ? BuildKind::cuda : BuildKind::cpu;
  const Strings replaced = build.kind == BuildKind::cpu ? Strings{"torch"} : Strings();
  // PyPI has one CUDA build of each release.
  build.alternatives = {{{"torch>=2.11"}, {"pytorch=*=cuda13*"}, 13, {7, 5}, {99}, replaced},
                        {{"torch==2.10.0"}, {"pytorch=*=cuda12*"}, 12, {7, 0}, {12, 1}, replaced},
                        {{"torch==2.6.0"}, {"pytorch=*=cuda126*"}, 12, {5, 0}, {9, 0}, replaced},
                        {{"torch==2.0.1", "numpy<2"}, {"pytorch=*=cuda118*"}, 11, {3, 7}, {8, 9}, replaced}};
  if (build.kind == BuildKind::cpu) build.remark = "its version.py has cuda = None";
  if (build.kind != BuildKind::cuda) return;

  build.with_cuda = "torch==" + release;
  build.quirks.counts_by_nvml = true;
  read_architectures(build, build.path + "/lib/libtorch_cuda.so", installation.store);
  read_pytorch_preloads(build, *source);
  // Only torch.backends.cudnn compares versions, so an older cuDNN fails some programs and not others.
  const auto pin = build.pins.find(nvidia_library("libcudnn")->wheel_for(build.cuda->part(0)));
  if (const auto least = pin != build.pins.end() ? least_version(pin->second) : std::nullopt) {
    build.version_rules.push_back({"libcudnn", least->release(), Need::optional});
  }
}

std::optional<std::string> pytorch_wheel_file(const Build& build, const std::string& stem,
                                              const Installation& installation) {
  const NvidiaLibrary* row = nvidia_library(stem);
  if (row == nullptr) return std::nullopt;
  for (const std::string& site : installation.python->path) {
    for (const std::string& inside : {formatted("nvidia/{}", row->directory),
                                      formatted("nvidia/cu{}", build.cuda->part(0)), std::string(row->directory)}) {
      if (!has(installation.store.names_in(site), inside.substr(0, inside.find('/')))) continue;
      const std::string directory = site + "/" + inside + "/lib";
      for (const std::string& name : installation.store.names_in(directory)) {
        if (name.starts_with(stem + ".so.") && std::isdigit(static_cast<unsigned char>(name.back())) != 0)
          return directory + "/" + name;
      }
    }
  }
  return std::nullopt;
}

/// Loads the wheels in order. The first that is absent or fails ends it, and fails the import if it is `required`.
void preload_pytorch_wheels(const Build& build, const Installation& installation, Loading& loading, bool required) {
  for (const std::string& stem : words(build.facts.at("preloads"))) {
    const auto path = pytorch_wheel_file(build, stem, installation);
    if (!path) return;
    const Loaded loaded = loading.attempt(*path);
    if (!loaded.ok()) return required ? loading.record(loaded, Need::start) : void();
  }
}

void replay_pytorch(const Build& build, const Installation& installation, Loading& loading) {
  const std::string global = build.path + "/lib/libtorch_global_deps.so";
  const bool preloads = build.facts.contains("preloads");
  const Loaded first = loading.attempt(global, {}, true);
  if (preloads && (!first.ok() || (build.facts.contains("always preloads") && loading.has_loaded("libcudart.so")))) {
    preload_pytorch_wheels(build, installation, loading, !first.ok());
  }
  // After a failure it wants every wheel, even those that it does not link.
  const Strings stems = preloads && !first.ok() ? words(build.facts.at("preloads")) : Strings();
  const bool complete = std::all_of(stems.begin(), stems.end(), [&](const std::string& stem) {
    return pytorch_wheel_file(build, stem, installation);
  });
  loading.record(first.ok() || !complete ? first : loading.attempt(global, {}, true), Need::start);
  loading.open(file_like(installation.store, build.path, "_C."), {}, Need::start);
  if (build.kind != BuildKind::cuda) return;
  loading.open(std::string(driver_soname), "libcudart", Need::gpu);
  loading.open_cudnn_parts();
  loading.open(build.path + "/lib/libcaffe2_nvrtc.so", {}, Need::optional);
}

MemorySettings pytorch_memory(const Build& build, const MemoryPolicy& policy, const Environment& environment) {
  constexpr std::string_view key = "per_process_memory_fraction";
  const auto fraction = policy.fraction();
  // Earlier releases raise on the key.
  if (!fraction || Version::parse(build.version.value_or("")) < Version{2, 10}) return {};
  // It reads only the first of these that is set.
  std::string variable = "PYTORCH_CUDA_ALLOC_CONF";
  if (!environment.get(variable) && environment.get("PYTORCH_ALLOC_CONF")) variable = "PYTORCH_ALLOC_CONF";
  Strings options = words(environment.text(variable), ",");
  std::erase_if(options, [&](const std::string& option) { return trim(option).starts_with(key); });
  options.push_back(formatted("{}:{}", key, *fraction));
  return {{{variable, join(options, ","), "limits PyTorch's allocator to " + format_bytes(*policy.share_bytes())}},
          true};
}

constexpr std::string_view pytorch_trial = R"(
import torch
count = torch.cuda.device_count
usable = torch.cuda.is_available
def compute():
    ones = lambda *shape: torch.ones(shape, device="cuda")
    product = ones(8, 8) @ ones(8, 8)
    image = torch.nn.functional.conv2d(ones(1, 4, 8, 8), ones(4, 4, 3, 3))
    return product.flatten()[0].item(), image.flatten()[0].item()
)";

}  // namespace

Framework pytorch_framework() {
  return {"pytorch", "PyTorch", "torch", describe_pytorch, replay_pytorch, pytorch_memory, pytorch_trial};
}

}  // namespace gpuprep
