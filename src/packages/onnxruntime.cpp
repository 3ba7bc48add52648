// Sources: onnxruntime/__init__.py and capi/build_and_package_info.py in the onnxruntime-gpu wheels.
#include "knowledge/nvidia.h"
#include "packages/framework.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

constexpr const char* cuda_provider = "/capi/libonnxruntime_providers_cuda.so";

void describe_onnxruntime(Build& build, const Installation& installation) {
  identify_package(build, *installation.python,
                   {"onnxruntime-gpu", "onnxruntime", "onnxruntime-rocm", "onnxruntime-migraphx"});
  if (!real_filesystem().is_file(build.path + "/__init__.py"))
    return mark_unreadable(build, build.path + " has no __init__.py");
  // The two wheels write into the same directory, so both go.
  const Strings replaced{"onnxruntime", "onnxruntime-gpu"};
  build.alternatives = {{{"onnxruntime-gpu[cuda,cudnn]>=1.27"}, {"onnxruntime=*=*cuda*"}, 13, {7, 5}, {99}, replaced},
                        {{"onnxruntime-gpu[cuda,cudnn]<1.27"}, {"onnxruntime=*=*cuda*"}, 12, {6, 0}, {99}, replaced}};
  const std::string info = real_filesystem().read(build.path + "/capi/build_and_package_info.py").value_or("");
  const StoredFile& provider = installation.store.file(build.path + cuda_provider);
  const bool overwritten = assigned_value(info, "package_name") == "onnxruntime" && !build.conda;
  if (contains(build.package, "rocm") || contains(build.package, "migraphx")) {
    build.kind = BuildKind::rocm;
  } else if (build.package != "onnxruntime-gpu" ? provider.error != 0 : overwritten) {
    build.kind = BuildKind::cpu;
    build.remark = build.package == "onnxruntime-gpu"
                       ? "the onnxruntime wheel has overwritten the files of onnxruntime-gpu"
                       : "it has no CUDA provider";
  } else {
    build.kind = BuildKind::cuda;
    build.cuda = Version::parse(assigned_value(info, "cuda_version").value_or(""));
    read_architectures(build, build.path + cuda_provider, installation.store);
    if (!build.cuda) return mark_unreadable(build, build.path + cuda_provider + " is missing or damaged");
    if (build.pins.contains(nvidia_library("libcudart")->wheel_for(build.cuda->part(0))) && build.version) {
      build.with_cuda = "onnxruntime-gpu[cuda,cudnn]==" + *build.version;
    }
  }
}

// Its `preload_dlls()` would find the wheels, but a program has to call it; this is the program that does not.
void replay_onnxruntime(const Build& build, const Installation& installation, Loading& loading) {
  const std::string directory = build.path + "/capi";
  loading.open(file_like(installation.store, directory, "onnxruntime_pybind11_state."), {}, Need::start);
  if (build.kind != BuildKind::cuda) return;
  loading.open(directory + "/libonnxruntime_providers_shared.so", {}, Need::gpu, true);
  loading.open(build.path + cuda_provider, {}, Need::gpu);
  loading.open(std::string(driver_soname), "libcudart", Need::gpu);
  const StoredFile& provider = installation.store.file(build.path + cuda_provider);
  const auto links = [&](std::string_view stem) {
    return !provider.fits() || std::any_of(provider.elf->needed.begin(), provider.elf->needed.end(),
                                           [&](const std::string& name) { return stem_of(name) == stem; });
  };
  // Newer releases open these when an operator first needs them.
  if (!links("libcudnn")) loading.open("libcudnn.so.9", "libonnxruntime_providers_cuda", Need::feature);
  if (!links("libcufft"))
    loading.open(toolkit_soname("libcufft", *build.cuda), "libonnxruntime_providers_cuda", Need::optional);
  loading.open_cudnn_parts();
}

// The model is Y = MatMul(A, A), Z = Conv(X, W), encoded here so that the onnx package is not needed.
constexpr std::string_view onnxruntime_trial = R"(
import numpy, onnxruntime
def field(number, data):
    data = data.encode() if isinstance(data, str) else data
    size = [len(data)] if len(data) < 128 else [len(data) % 128 + 128, len(data) // 128]
    return bytes([number * 8 + 2] + size) + data
def node(operator, inputs, output):
    return field(1, b"".join(field(1, name) for name in inputs) + field(2, output) + field(4, operator))
def value(number, name):
    return field(number, field(1, name) + field(2, field(1, b"\x08\x01")))
graph = node("MatMul", "AA", "Y") + node("Conv", "XW", "Z") + field(2, "trial")
graph += b"".join([value(11, name) for name in "AXW"] + [value(12, name) for name in "YZ"])
model = b"\x08\x08" + field(7, graph) + field(8, b"\x10\x0d")
session = onnxruntime.InferenceSession(model, providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
session.disable_fallback()
def count():
    return None
def usable():
    return "CUDAExecutionProvider" in session.get_providers()
def compute():
    ones = lambda *shape: numpy.ones(shape, numpy.float32)
    product, image = session.run(None, {"A": ones(8, 8), "X": ones(1, 4, 8, 8), "W": ones(4, 4, 3, 3)})
    return product.flat[0], image.flat[0]
)";

}  // namespace

Framework onnxruntime_framework() {
  // Its memory limit is an option of the session, with no variable.
  const auto memory = [](const Build&, const MemoryPolicy&, const Environment&) { return MemorySettings(); };
  return {"onnxruntime",      "ONNX Runtime", "onnxruntime",    describe_onnxruntime,
          replay_onnxruntime, memory,         onnxruntime_trial};
}

}  // namespace gpuprep
