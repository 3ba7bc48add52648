#include <gmock/gmock.h>

#include "fake_machine.h"
#include "packages/memory.h"
#include "python/distributions.h"

namespace gpuprep {
namespace {

using testing::ElementsAre;

const std::string site_packages = FakeMachine::site;

Strings architecture_names(const Component& component) {
  Strings names;
  for (const Architecture& code : component.code.architectures) names.push_back(code.str());
  return names;
}

void install_jax(FakeMachine& machine, const std::string& cuda = "12") {
  machine.distribution("jax-0.10.2");
  machine.distribution("jax_cuda" + cuda + "_plugin-0.10.2", {"nvidia-cudnn-cu" + cuda + "<10.0,>=9.8"});
  for (const std::string& package : Strings{"jax", "jaxlib", "jax_plugins/xla_cuda" + cuda})
    machine.write(site_packages + "/" + package + "/__init__.py");
  machine.library(site_packages + "/jax_cuda" + cuda + "_plugin/_versions.so", {.runpath = machine.cuda_wheels()});
  machine.library(site_packages + "/jax_plugins/xla_cuda" + cuda + "/xla_cuda_plugin.so");
  machine.environment.set("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1");
}

TEST(TensorFlow, TakesItsCudaFromTheHeadersWhereBuildInfoLacksIt) {
  FakeMachine machine;
  machine.tensorflow();
  const Report report = machine.doctor();
  const Component& component = report.frameworks.at(0);
  EXPECT_EQ(component.code.cuda, (Version{12, 5, 1}));
  EXPECT_THAT(architecture_names(component), ElementsAre("sm_60", "sm_80", "sm_90", "compute_90"));
  EXPECT_EQ(component.loads.version_rules.at(0).least, (Version{9, 10}));
  EXPECT_EQ(component.loads.version_rules.size(), 1U);
}

TEST(TensorFlow, WithoutTheCudnnHeaderTakesTheFloorOfItsRelease) {
  FakeMachine machine;
  machine.tensorflow();
  machine.files.remove(site_packages + "/tensorflow/include/third_party/gpus/cudnn");
  EXPECT_EQ(machine.doctor().frameworks.at(0).loads.version_rules.at(0).least, (Version{9, 3}));
}

TEST(TensorFlow, IsNotJudgedIfNothingSaysWhichCuda) {
  FakeMachine machine;
  machine.tensorflow();
  machine.files.remove(site_packages + "/tensorflow/include");
  EXPECT_EQ(machine.doctor().outcomes.at(0).verdict, Verdict::unknown);
}

TEST(PyTorch, GetsTheWheelsThatItsSourcePreloads) {
  FakeMachine machine;
  machine.cuda_wheels();
  machine.pytorch();
  EXPECT_EQ(machine.doctor().outcomes.at(0).verdict, Verdict::fails);
  machine.pytorch(
      "def _preload_cuda_deps():\n 'cuda_runtime': 'libcudart.so.*[0-9]'\nif USE_RTLD_GLOBAL_WITH_LIBTORCH or x");
  const Report report = machine.doctor();
  EXPECT_THAT(report.outcomes.at(0).open_points, ElementsAre(Point::code));  // This one has no kernels.
  EXPECT_EQ(report.frameworks[0].library("libcudart")->found_by.kind, FoundBy::Kind::full_path);
}

TEST(PyTorch, ItsShareJoinsTheUsersAllocatorOptions) {
  FakeMachine machine;
  machine.pytorch();
  const MemoryPolicy policy{true, {{{}, {}, "", 40 * gibibyte, {}, 10 * gibibyte}}};
  const Report report = machine.doctor();
  const auto settings = memory_settings(report.frameworks.at(0), policy, Environment({"PYTORCH_ALLOC_CONF=a:1"}));
  EXPECT_EQ(settings.changes.at(0).name, "PYTORCH_ALLOC_CONF");
  EXPECT_EQ(settings.changes[0].value, "a:1,per_process_memory_fraction:0.2499");
}

TEST(Jax, ItsStartUpChecksMakeAnOptionalLibraryRequired) {
  FakeMachine machine;
  install_jax(machine);
  EXPECT_EQ(machine.doctor().frameworks.at(0).library("libcupti")->need, Need::optional);
  machine.environment.set("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", std::nullopt);
  EXPECT_EQ(machine.doctor().frameworks.at(0).library("libcupti")->need, Need::optional);  // It has none.
  machine.write(site_packages + "/jax_plugins/xla_cuda12/__init__.py", "_check_cuda_versions()");
  EXPECT_EQ(machine.doctor().frameworks.at(0).library("libcupti")->need, Need::gpu);
}

TEST(Jax, RaisesOnThePlatformGpuButNotOnCuda) {
  FakeMachine machine;
  install_jax(machine);
  machine.environment.set("JAX_PLATFORMS", "cuda,cpu");
  EXPECT_THAT(ids_of(machine.doctor().findings), testing::Not(testing::Contains("variable-invalid")));
  machine.environment.set("JAX_PLATFORMS", "gpu,cpu");
  EXPECT_THAT(ids_of(machine.doctor().findings), testing::Contains("variable-invalid"));
  EXPECT_EQ(machine.doctor().outcomes.at(0).verdict, Verdict::fails);
}

TEST(Jax, APluginOfAnotherReleaseThanJaxlibIsNamed) {
  for (const std::string release : {"0.10.2", "0.10.1"}) {
    FakeMachine machine;
    install_jax(machine);
    machine.distribution("jaxlib-" + release);
    EXPECT_EQ(has(ids_of(machine.doctor().findings), "extension-mismatch"), release != "0.10.2");
  }
}

TEST(Jax, APluginForALaterCudaIsACudaBuild) {
  FakeMachine machine;
  install_jax(machine, "14");
  const Report report = machine.doctor();
  EXPECT_EQ(report.frameworks.at(0).code.cuda, Version{14});
  EXPECT_EQ(report.frameworks[0].library("libcudart")->soname.str(), "libcudart.so.14");
}

TEST(OnnxRuntime, TheCpuWheelOverTheGpuOneIsACpuBuild) {
  FakeMachine machine;
  const std::string info = site_packages + "/onnxruntime/capi/build_and_package_info.py";
  machine.distribution("onnxruntime_gpu-1.32.0");
  machine.write(site_packages + "/onnxruntime/__init__.py");
  machine.write(info, "package_name = 'onnxruntime-gpu'\ncuda_version = '13.0'\n");
  EXPECT_EQ(machine.doctor().frameworks.at(0).kind, BuildKind::cuda);
  machine.write(info, "package_name = 'onnxruntime'\n");
  EXPECT_EQ(machine.doctor().frameworks.at(0).kind, BuildKind::cpu);
}

TEST(NativeProgram, IsJudgedByWhatItLinks) {
  FakeMachine machine;
  machine.files.put("/app", {.content = elf_bytes({.needed = {"libcudart.so.12"}, .rpath = machine.cuda_wheels()}),
                             .executable = true});
  const Report report = machine.doctor({{.command = {"/app"}}});
  EXPECT_EQ(report.frameworks.at(0).code.cuda, Version{12});
  EXPECT_EQ(report.frameworks[0].library("libcudart")->found_by, (FoundBy{FoundBy::Kind::rpath, "app"}));
  EXPECT_EQ(report.outcomes[0].verdict, Verdict::gpu);
}

}  // namespace

}  // namespace gpuprep
