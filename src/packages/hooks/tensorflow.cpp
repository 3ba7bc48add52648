// Sources: build_info.py and cuda_config.h in TensorFlow's wheels, and gpu_device.cc.
#include "base/units.h"
#include "knowledge/words.h"
#include "model/job_names.h"
#include "packages/hooks/hooks.h"
#include "python/distributions.h"
#include "vendors/amd/builds.h"
#include "vendors/nvidia/builds.h"

namespace gpuprep {
namespace {

/// A value in `build_info.py`, which is a list of pairs or, before 2.9, a dictionary.
std::string build_info_value(std::string_view text, const std::string& key) {
  const std::string_view rest = trim(text_after(text, "'" + key + "'").value_or(""), " ,:");
  return std::string(trim(rest.substr(0, rest.find_first_of(rest.starts_with('[') ? "]" : "),}")), " ['"));
}

/// "compute_90" stands for a cubin and PTX alike. cuda_config.h has bare numbers, of which the last comes with PTX.
std::vector<Architecture> tensorflow_architectures(std::string_view list) {
  std::vector<Architecture> architectures;
  const Strings names = words(list, "', ");
  for (const std::string& name : names) {
    const auto code =
        Architecture::parse(contains(name, "_") ? name : (&name == &names.back() ? "compute_" : "sm_") + name);
    if (!code) continue;
    add_once(architectures, {code->capability, false, 0});
    if (code->ptx) add_once(architectures, *code);
  }
  return architectures;
}

/// From 2.22 on `build_info.py` says only whether it is a CUDA build, and the rest is in the headers alone.
void read_tensorflow_cuda(Component& component, const std::string& directory, const std::string& info,
                          const Filesystem& files) {
  const std::string headers = directory + "/include/third_party/gpus/";
  const std::string config = files.read(headers + "cuda/cuda_config.h").value_or("");
  const auto value = [&](const std::string& key, const std::string& macro) {
    std::string text = build_info_value(info, key);
    return text.empty() ? assigned_value(config, macro).value_or("") : text;
  };
  component.code.cuda = Version::parse(value("cuda_version", "TF_CUDA_VERSION"));
  const auto cudnn = Version::parse(value("cudnn_version", "TF_CUDNN_VERSION"));
  if (!component.code.cuda || !cudnn) {
    return component.set_kind(BuildKind::unknown, say::tensorflow::no_cuda_version(directory));
  }
  component.kind = BuildKind::cuda;
  component.code.architectures =
      tensorflow_architectures(value("cuda_compute_capabilities", "TF_CUDA_COMPUTE_CAPABILITIES"));
  component.xla.toolkit = assigned_value(config, "TF_CUDA_TOOLKIT_PATH").value_or("");
  component.loads.sonames["libcudnn"] = Soname("libcudnn", std::to_string(cudnn->part(0)));
  for (const auto& [stem, macro] : {std::pair{"libcudart", "CUDART"},
                                    {"libcublas", "CUBLAS"},
                                    {"libcublasLt", "CUBLAS"},
                                    {"libcufft", "CUFFT"},
                                    {"libcurand", "CURAND"},
                                    {"libcusolver", "CUSOLVER"},
                                    {"libcusparse", "CUSPARSE"},
                                    {"libcupti", "CUPTI"}}) {
    const std::string suffix = assigned_value(config, formatted("TF_{}_VERSION", macro)).value_or("");
    if (!suffix.empty()) component.loads.sonames[stem] = Soname(stem, suffix);
  }
  const std::string header = files.read(headers + "cudnn/include/cudnn_version.h").value_or("");
  if (const auto minor = parse_integer<int>(assigned_value(header, "CUDNN_MINOR").value_or(""))) {
    component.loads.version_rules.push_back({"libcudnn", {cudnn->part(0), *minor}, Need::feature});
  }
}

void read_build_info(Component& component, const std::string& directory, const Installation& installation) {
  const Filesystem& files = installation.files();
  component.xla.directory = directory;
  const std::string path = directory + "/python/platform/build_info.py";
  const auto info = files.read(path);
  if (!info) return mark_unusable(component, path, info.error());
  component.code.cuda = Version::parse(build_info_value(*info, "cuda_version"));
  if (build_info_value(*info, "is_rocm_build") == "True") {
    describe_rocm(component, directory + "/libtensorflow_cc.so.2", installation);
  } else if (build_info_value(*info, "is_cuda_build") == "False" || assigned_value(*info, "is_cuda_build") == "False") {
    component.set_kind(BuildKind::cpu, say::tensorflow::no_cuda());
  } else {
    read_tensorflow_cuda(component, directory, *info, files);
  }
}

void describe_tensorflow(Component& component, const Installation& installation) {
  read_build_info(component, component.path, installation);
}

void describe_libtensorflow(Component& component, const std::string& library, const Installation& installation) {
  const CachedFilesystem& files = installation.files();
  const std::string real = files.real_path(library);
  const std::string directory = component.xla.directory = paths::parent(real);
  if (files.is_file(directory + "/python/platform/build_info.py")) {
    // A wheel's libraries, linked from C++.
    for (const std::string& record : files.glob(paths::parent(directory), "tensorflow-*.dist-info")) {
      if (const auto version = Version::parse(*text_after(paths::name(record), "-")))
        component.version = version->str();
    }
    return read_build_info(component, directory, installation);
  }
  const auto version = Soname(real).version();
  if (version && version->size() > 1) component.version = version->str();
  read_architectures(component, real, installation.cache);
  if (component.code.architectures.empty() && installation.cache.file(real).fits() &&
      installation.cache.file(real).elf->section_header(".hip_fatbin")) {
    describe_rocm(component, real, installation);
  } else if (component.code.architectures.empty()) {
    component.set_kind(BuildKind::cpu, say::tensorflow::no_gpu_code(real));
  } else if (!component.version || !component.code.cuda) {
    component.set_kind(BuildKind::unknown, say::tensorflow::unknown_library(real));
  } else if (version < Version{2, 18}) {
    component.loads.sonames["libcudnn"] = Soname("libcudnn", "8");
  }
}

/// Its only limit from outside is how much of each GPU's free memory to leave alone, one figure for all of them.
MemorySettings limit_tensorflow(const Component& /*component*/, const MemoryPolicy& policy,
                                const Environment& /*environment*/) {
  std::optional<uint64_t> spare;
  for (const GivenDevice& device : policy.devices) {
    if (!device.share_bytes || !device.memory_free_bytes) continue;
    spare = std::max(spare.value_or(0),
                     *device.memory_free_bytes - std::min(*device.share_bytes, *device.memory_free_bytes));
  }
  if (!spare) return {};
  // gpu_device.cc reads it for each GPU, just after it has asked what is free there.
  const std::string name = "TF_DEVICE_MIN_SYS_MEMORY_IN_MB";
  const std::string mebibytes = std::to_string((*spare + mebibyte - 1) / mebibyte);
  return {{{name, mebibytes,
            "leaves TensorFlow " + format_bytes(*policy.share_bytes()) + " of the memory that is free now"},
           {spare_variable, name + "=" + mebibytes, "keeps that share whatever others take meanwhile"}},
          true};
}

}  // namespace

Hooks tensorflow_hooks() { return {describe_tensorflow, nullptr, limit_tensorflow, describe_libtensorflow}; }

}  // namespace gpuprep
