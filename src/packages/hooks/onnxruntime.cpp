// Source: onnxruntime/capi/build_and_package_info.py in the wheels. Its memory limit has no variable.
#include "knowledge/words.h"
#include "packages/hooks/hooks.h"
#include "python/distributions.h"
#include "vendors/nvidia/builds.h"

namespace gpuprep {
namespace {

void describe_onnxruntime(Component& component, const Installation& installation) {
  const std::string info = installation.files().read(component.path + "/capi/build_and_package_info.py").value_or("");
  const std::string provider = component.path + "/capi/libonnxruntime_providers_cuda.so";
  if (contains(component.origin.distribution, "rocm") || contains(component.origin.distribution, "migraphx"))
    return component.set_kind(BuildKind::unknown, say::onnxruntime::rocm_providers());
  if (component.origin.distribution != "onnxruntime-gpu" && !installation.files().exists(provider)) {
    return component.set_kind(BuildKind::cpu, say::onnxruntime::no_provider());
  }
  if (component.origin.distribution == "onnxruntime-gpu" && assigned_value(info, "package_name") == "onnxruntime" &&
      !component.origin.conda) {
    return component.set_kind(BuildKind::cpu, say::onnxruntime::overwritten());
  }
  component.kind = BuildKind::cuda;
  component.code.cuda = Version::parse(assigned_value(info, "cuda_version").value_or(""));
  read_architectures(component, provider, installation.cache);
  if (component.code.cuda) return;
  const auto start = installation.files().read_start(provider, 1);
  mark_unusable(component, provider, start ? Error{provider + " is damaged"} : start.error());
}

}  // namespace

Hooks onnxruntime_hooks() { return {describe_onnxruntime}; }

}  // namespace gpuprep
