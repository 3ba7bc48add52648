// Sources: gpu_device.cc, dlopen_checker.cc, cuda_root_path.cc and cuda_dnn.cc in TensorFlow and XLA.
#include "base/units.h"
#include "knowledge/nvidia.h"
#include "packages/framework.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

/// A value in `build_info.py`, which is a list of pairs or, before 2.9, a dictionary.
std::string build_info_value(std::string_view text, const std::string& key) {
  const std::string_view rest = trim(text_after(text, "'" + key + "'").value_or(""), " ,:");
  return std::string(trim(rest.substr(0, rest.find_first_of(rest.starts_with('[') ? "]" : "),}")), " ['"));
}

std::vector<Architecture> tensorflow_architectures(std::string_view list) {
  std::vector<Architecture> architectures;
  for (const std::string& word : words(list, "', ")) {
    const auto number = Version::parse(text_after(word, "_").value_or(""));
    if (!number) continue;
    const Version capability{number->part(0) / 10, number->part(0) % 10};
    add_once(architectures, {capability, false, 0});  // "compute_90" stands for a cubin and PTX alike.
    if (word.starts_with("compute")) add_once(architectures, {capability, true, 0});
  }
  return architectures;
}

Version tensorflow_release(const Build& build) {
  return Version::parse(build.version.value_or("")).value_or(Version{2, 99}).release();
}

/// cuDNN must be at least the minor version of the headers that TensorFlow was compiled with.
std::optional<Version> tensorflow_cudnn_floor(const Build& build, const std::string& directory) {
  const std::string header =
      real_filesystem().read(directory + "/include/third_party/gpus/cudnn/include/cudnn_version.h").value_or("");
  if (const auto minor = assigned_value(header, "CUDNN_MINOR")) {
    return Version::parse(assigned_value(header, "CUDNN_MAJOR").value_or("") + "." + *minor);
  }
  for (const auto& [name, specifier] : build.pins) {
    if (name == "cudnn" || name.starts_with("nvidia-cudnn")) {
      if (const auto least = least_version(specifier)) return least->release();
    }
  }
  const Version release = tensorflow_release(build);
  if (build.conda || release < Version{2, 5}) return std::nullopt;
  return release >= Version{2, 18}   ? Version{9, 3}
         : release >= Version{2, 15} ? Version{8, 9}
         : release >= Version{2, 12} ? Version{8, 6}
                                     : Version{8, 1};
}

Strings tensorflow_xla_roots(const Build& build, const std::string& directory, const std::string& toolkit,
                             const Environment& environment) {
  const Version release = tensorflow_release(build);
  Strings roots;
  if (release >= Version{2, 21}) roots.push_back(environment.text("CUDA_HOME"));
  append(roots, {toolkit, "/usr/local/cuda"});
  if (release >= Version{2, 19}) roots.emplace_back("/opt/cuda");
  const std::string wheel = build.cuda >= Version{13} ? "/nvidia/cu13" : "/nvidia/cuda_nvcc";
  if (release >= Version{2, 14}) append(roots, {directory + "/.." + wheel, directory + "/../.." + wheel});
  if (release >= Version{2, 18}) roots.push_back(directory + "/cuda");
  if (release >= Version{2, 19}) append(roots, {directory + "/../../../..", directory + "/../../../../.."});
  std::erase(roots, "");
  return roots;
}

void describe_tensorflow_cuda(Build& build, const std::string& directory, const std::string& cudnn,
                              const Environment& environment) {
  build.kind = BuildKind::cuda;
  const std::string config =
      real_filesystem().read(directory + "/include/third_party/gpus/cuda/cuda_config.h").value_or("");
  for (const auto& [stem, macro] :
       std::initializer_list<std::pair<const char*, const char*>>{{"libcudart", "CUDART"},
                                                                  {"libcublas", "CUBLAS"},
                                                                  {"libcublasLt", "CUBLAS"},
                                                                  {"libcufft", "CUFFT"},
                                                                  {"libcurand", "CURAND"},
                                                                  {"libcusolver", "CUSOLVER"},
                                                                  {"libcusparse", "CUSPARSE"},
                                                                  {"libcupti", "CUPTI"}}) {
    const std::string suffix = assigned_value(config, formatted("TF_{}_VERSION", macro)).value_or("");
    build.facts[stem] = suffix.empty() ? toolkit_soname(stem, *build.cuda) : formatted("{}.so.{}", stem, suffix);
  }
  build.facts["libcudnn"] = "libcudnn.so." + cudnn;
  const auto floor = tensorflow_cudnn_floor(build, directory);
  if (floor && std::to_string(floor->part(0)) == cudnn)
    build.version_rules.push_back({"libcudnn", *floor, Need::feature});
  build.xla_roots =
      tensorflow_xla_roots(build, directory, assigned_value(config, "TF_CUDA_TOOLKIT_PATH").value_or(""), environment);

  const auto least = parse_integer<int>(trim(environment.text("TF_MIN_GPU_MULTIPROCESSOR_COUNT")));
  build.quirks.least_capability = Version{3, 5};
  build.quirks.least_multiprocessors = least >= 0 ? least : 8;
  build.quirks.keeps_largest = !(least >= 0);
  build.quirks.lists_with_old_driver = true;
}

void read_build_info(Build& build, const std::string& directory, const Environment& environment) {
  const auto info = real_filesystem().read(directory + "/python/platform/build_info.py");
  if (!info) return mark_unreadable(build, info.error().message);
  const std::string is_cuda = build_info_value(*info, "is_cuda_build");
  const std::string cudnn = build_info_value(*info, "cudnn_version");
  build.cuda = Version::parse(build_info_value(*info, "cuda_version"));
  if (build_info_value(*info, "is_rocm_build") == "True") {
    build.kind = BuildKind::rocm;
  } else if (is_cuda == "False" || assigned_value(*info, "is_cuda_build") == "False") {
    build.kind = BuildKind::cpu;
    build.remark = "its build_info.py has is_cuda_build = False";
  } else if (is_cuda == "True" && build.cuda && Version::parse(cudnn)) {
    build.architectures = tensorflow_architectures(build_info_value(*info, "cuda_compute_capabilities"));
    describe_tensorflow_cuda(build, directory, cudnn.substr(0, cudnn.find('.')), environment);
  } else {
    build.kind = BuildKind::unknown;
    build.remark = directory + "/python/platform/build_info.py does not say which CUDA it was built for";
  }
}

void describe_tensorflow(Build& build, const Installation& installation) {
  identify_package(build, *installation.python,
                   {"tensorflow-base", "tensorflow-cpu", "tensorflow", "tensorflow-gpu", "tensorflow-rocm",
                    "tf-nightly", "tf-nightly-cpu"});
  if (!real_filesystem().is_file(build.path + "/__init__.py"))
    return mark_unreadable(build, build.path + " has no __init__.py");
  read_build_info(build, build.path, installation.environment);
  const bool has_extra = tensorflow_release(build) >= Version{2, 15} && build.version;
  if (has_extra)
    build.with_cuda =
        formatted("{}[and-cuda]=={}", build.package == "tf-nightly" ? build.package : "tensorflow", *build.version);
  const std::string same = build.kind == BuildKind::cpu && has_extra ? build.with_cuda : "tensorflow[and-cuda]";
  // tensorflow-cpu writes into the same directory as tensorflow, so both go.
  const Strings replaced = build.kind == BuildKind::cpu ? Strings{"tensorflow-cpu", "tensorflow"} : Strings();
  build.alternatives = {
      {{same}, {"tensorflow=*=cuda12*"}, 12, {6, 0}, {99}, replaced},
      {{"tensorflow[and-cuda]==2.16.2"}, {"tensorflow=2.16.*=cuda12*"}, 12, {5, 0}, {9, 0}, replaced},
      {{"tensorflow==2.14.1", "numpy<2", "nvidia-cuda-runtime-cu11", "nvidia-cublas-cu11", "nvidia-cufft-cu11",
        "nvidia-cusolver-cu11", "nvidia-cusparse-cu11", "nvidia-cudnn-cu11==8.9.*", "nvidia-cuda-nvcc-cu11"},
       {"tensorflow=2.14.*=cuda118*"},
       11,
       {3, 5},
       {9, 0},
       replaced}};
}

void replay_tensorflow(const Build& build, const Installation& /*installation*/, Loading& loading) {
  // The first extension to be imported decides whose DT_RPATH the rest inherit.
  const std::string guard = build.path + "/python/platform/_pywrap_cpu_feature_guard.so";
  if (real_filesystem().exists(guard)) loading.open(guard, {}, Need::start);
  if (loading.open(build.path + "/python/_pywrap_tensorflow_internal.so", {}, Need::start))
    replay_tensorflow_cuda(build, loading);
}

MemorySettings tensorflow_memory(const Build& /*build*/, const MemoryPolicy& policy, const Environment& environment) {
  MemorySettings settings;
  if (policy.growth && !environment.get("TF_FORCE_GPU_ALLOW_GROWTH")) {
    settings.changes.push_back({"TF_FORCE_GPU_ALLOW_GROWTH", "true", "TensorFlow takes GPU memory on demand"});
  }
  // Its only limit from outside is how much of each GPU's free memory to leave alone, one figure for all of them.
  std::optional<uint64_t> spare;
  for (const GivenDevice& device : policy.devices) {
    if (!device.share_bytes || !device.memory_free_bytes) continue;
    spare = std::max(spare.value_or(0),
                     *device.memory_free_bytes - std::min(*device.share_bytes, *device.memory_free_bytes));
  }
  settings.enforced = spare.has_value();
  if (spare > uint64_t{0}) {
    settings.changes.push_back(
        {"TF_DEVICE_MIN_SYS_MEMORY_IN_MB", std::to_string((*spare + mebibyte - 1) / mebibyte),
         "leaves TensorFlow " + format_bytes(*policy.share_bytes()) + " of the memory that is free now"});
  }
  return settings;
}

constexpr std::string_view tensorflow_trial = R"(
import tensorflow as tf
def count():
    return len(tf.config.list_physical_devices("GPU"))
usable = count
def compute():
    tf.config.set_soft_device_placement(False)
    with tf.device("/GPU:0"):
        product = tf.matmul(tf.ones([8, 8]), tf.ones([8, 8]))
        image = tf.nn.conv2d(tf.ones([1, 8, 8, 4]), tf.ones([3, 3, 4, 4]), 1, "VALID")
    return product.numpy().flat[0], image.numpy().flat[0]
)";

}  // namespace

void replay_tensorflow_cuda(const Build& build, Loading& loading) {
  if (build.kind != BuildKind::cuda) return;
  // This library makes the calls, so only its own search path counts: not libtensorflow_cc's, which names more wheels.
  const std::string_view caller =
      loading.has_loaded("libtensorflow_framework") ? "libtensorflow_framework" : "libtensorflow";
  const bool needs_curand = tensorflow_release(build) < Version{2, 14};
  loading.open(std::string(driver_soname), caller, Need::gpu);
  for (const std::string& stem : Strings{"libcudart", "libcublas", "libcublasLt", "libcufft", "libcurand",
                                         "libcusolver", "libcusparse", "libcudnn"}) {
    if (stem != "libcurand" || needs_curand) loading.open(build.facts.at(stem), caller, Need::gpu);
    loading.reached(Reach::with_gpu);  // Only the runtime is opened by the import.
  }
  loading.open_cudnn_parts();
  loading.open(build.facts.at("libcupti"), caller, Need::optional);
  if (tensorflow_release(build) >= Version{2, 16} && !build.conda) loading.open("libnccl.so.2", caller, Need::optional);
}

void describe_libtensorflow(Build& build, const std::string& library, const Installation& installation) {
  const std::string real = installation.store.real_path(library);
  const std::string directory = paths::parent(real);
  build.name = "tensorflow";
  build.title = "TensorFlow";
  if (real_filesystem().is_file(directory + "/python/platform/build_info.py")) {
    // A wheel's libraries, linked from C++.
    const std::string record =
        paths::name(file_like(installation.store, paths::parent(directory), "tensorflow-", ".dist-info"));
    if (const auto version = Version::parse(text_after(record, "-").value_or(""))) build.version = version->str();
    return read_build_info(build, directory, installation.environment);
  }
  const auto version = Version::parse(text_after(paths::name(real), ".so.").value_or(""));
  if (version && version->size() > 1) build.version = version->str();
  read_architectures(build, real, installation.store);
  if (build.architectures.empty()) {
    build.kind = BuildKind::cpu;
    build.remark = real + " holds no GPU code";
  } else if (build.version && build.cuda) {
    describe_tensorflow_cuda(build, directory, tensorflow_release(build) >= Version{2, 18} ? "9" : "8",
                             installation.environment);
  } else {
    build.kind = BuildKind::unknown;
    build.remark = real + " does not say which release it is, nor which CUDA it was built for";
  }
}

Framework tensorflow_framework() {
  return {"tensorflow",      "TensorFlow",      "tensorflow",    describe_tensorflow,
          replay_tensorflow, tensorflow_memory, tensorflow_trial};
}

}  // namespace gpuprep
