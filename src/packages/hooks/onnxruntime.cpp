// Source: onnxruntime/capi/build_and_package_info.py in the wheels. Its memory limit has no variable.
#include "packages/hooks/hooks.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

void describe_onnxruntime(Build& build, const Installation& installation) {
  const std::string info = installation.files().read(build.path + "/capi/build_and_package_info.py").value_or("");
  const std::string provider = build.path + "/capi/libonnxruntime_providers_cuda.so";
  if (contains(build.package, "rocm") || contains(build.package, "migraphx"))
    return build.set_kind(BuildKind::unknown, "gpuprep does not know its providers for ROCm and MIGraphX");
  if (build.package != "onnxruntime-gpu" && !installation.files().exists(provider)) {
    return build.set_kind(BuildKind::cpu, "it has no CUDA provider");
  }
  if (build.package == "onnxruntime-gpu" && assigned_value(info, "package_name") == "onnxruntime" && !build.conda) {
    return build.set_kind(BuildKind::cpu, "the onnxruntime wheel has overwritten the files of onnxruntime-gpu");
  }
  build.kind = BuildKind::cuda;
  build.cuda = Version::parse(assigned_value(info, "cuda_version").value_or(""));
  read_architectures(build, provider, installation.cache);
  if (build.cuda) return;
  const auto start = installation.files().read_start(provider, 1);
  mark_unusable(build, provider, start ? Error{provider + " is damaged"} : start.error());
}

}  // namespace

Hooks onnxruntime_hooks() { return {describe_onnxruntime}; }

}  // namespace gpuprep
