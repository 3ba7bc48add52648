#include "rules/evaluate.h"

#include <gmock/gmock.h>

#include "fake_machine.h"
#include "vendors/nvidia/rules.h"

namespace gpuprep {
namespace {

/// Observes a sound TensorFlow once. The tests change the facts, and evaluate them again.
class Evaluation : public testing::Test {
 protected:
  Evaluation() {
    machine.tensorflow();
    report = machine.doctor();
  }

  Library& library(std::string_view stem) { return const_cast<Library&>(*report.frameworks[0].library(stem)); }

  /// "VERDICT: ID ID".
  std::string outcome() {
    report = evaluate(report);
    return formatted("{}: {}", name_of(report.outcomes[0].verdict), join(ids_of(report.findings), " "));
  }

  FakeMachine machine;
  Report report;
};

TEST_F(Evaluation, ASoundInstallHasNoFinding) {
  EXPECT_EQ(outcome(), "gpu: ");
  EXPECT_EQ(report.outcomes[0].gpu_count, 2);
}

TEST_F(Evaluation, TheVerdictFollowsWhatAMissingLibraryIsNeededFor) {
  library("libcufft") = {Soname("libcufft.so.11"), Need::optional};
  EXPECT_EQ(outcome(), "gpu: ");
  library("libcufft").need = Need::feature;
  EXPECT_EQ(outcome(), "fails: library-missing");
  library("libcufft").need = Need::gpu;
  EXPECT_EQ(outcome(), "cpu: library-missing");
}

TEST_F(Evaluation, TheCauseOfAnAbsenceDependsOnWhatElseIsThere) {
  const Soname cufft("libcufft.so.11");
  library("libcufft") = {cufft};
  library("libcufft").other_majors = {"/x/libcufft.so.12"};
  EXPECT_EQ(outcome(), "cpu: library-wrong-major");
  library("libcufft").candidates = {{{"/y/libcufft.so.11", cufft}, "y"}};
  EXPECT_EQ(outcome(), "cpu: library-not-on-path");
  library("libcufft").candidates[0].file.cuda = Version{13};
  EXPECT_EQ(outcome(), "cpu: library-wrong-major");
}

TEST_F(Evaluation, CudnnMustReachTheMinorVersionOfTheBuild) {
  library("libcudnn").file->version = Version{9, 10, 0};
  EXPECT_EQ(outcome(), "gpu: ");
  library("libcudnn").file->version = Version{9, 9, 9};
  EXPECT_EQ(outcome(), "fails: cudnn-too-old");
}

TEST_F(Evaluation, ACudnnThatDroppedTheCardIsReplacedByTheLastThatHasIt) {
  report.host.cuda.devices[0].capability = Version{6, 1};
  EXPECT_EQ(outcome(), "gpu: ");
  library("libcudnn").file->version = Version{9, 11, 0};
  report.host.cuda.devices[0].capability = Version{6, 1};
  EXPECT_EQ(outcome(), "fails: gpu-arch-unsupported");
  EXPECT_EQ(std::get<Remedy::Goal>(report.findings[0].remedies.at(0).action).requirements,
            Strings{"nvidia-cudnn-cu12>=9,<9.11"});
}

TEST_F(Evaluation, AnOlderPtxasMattersOnlyForACardThatItDoesNotKnow) {
  report.frameworks[0].toolchain->ptxas->version = Version{12, 1, 105};
  EXPECT_EQ(outcome(), "gpu: ");
  report.host.cuda.devices[1].capability = Version{12, 0};
  EXPECT_THAT(outcome(), testing::HasSubstr("ptxas-shadowed"));
}

TEST_F(Evaluation, AFrameworkThatCompilesEverythingFailsWithoutItsToolchain) {
  report.frameworks[0].toolchain->libdevice.reset();
  EXPECT_EQ(outcome(), "gpu: xla-toolchain-missing");
  report.frameworks[0].quirks.compiles_for_card = true;
  EXPECT_EQ(outcome(), "fails: xla-toolchain-missing");
}

TEST_F(Evaluation, AnOldDriverIsUpgradedOrElseTheBuildReplaced) {
  report.host.cuda.version = Version{11, 4};
  EXPECT_EQ(outcome(), "fails: driver-too-old");
  const Remedies& remedies = report.findings[0].remedies;
  EXPECT_TRUE(std::holds_alternative<Remedy::Manual>(remedies.at(0).action));
  EXPECT_EQ(remedies.at(1).relation, Remedy::Relation::alternative);
  EXPECT_TRUE(std::get<Remedy::Goal>(remedies.back().action).other_build);
}

TEST_F(Evaluation, WithoutAGpuOnlyWhatStopsTheImportIsReported) {
  report.host = {};
  report.host.cuda.probe.state = ProbeState::absent;
  library("libcufft") = {Soname("libcufft.so.11"), Need::gpu};
  EXPECT_FALSE(has_gpu(report.host));
  EXPECT_EQ(outcome(), "cpu: no-gpu");
  report.host.system.nvidia_cards = {{"0000:01:00.0", ""}};
  EXPECT_EQ(outcome(), "cpu: driver-not-loaded library-missing");
}

TEST_F(Evaluation, OnlyADirectoryNamedCompatHoldsACompatLibrary) {
  report.host.cuda = {};
  report.host.cuda.probe = {ProbeState::failed, cuda_error::mismatch, "/home/compatible/libcuda.so.1", ""};
  EXPECT_EQ(outcome(), "cpu: driver-mismatch");
  report.host.cuda.probe.path = "/usr/local/cuda/compat/libcuda.so.1";
  EXPECT_EQ(outcome(), "cpu: driver-compat");
}

}  // namespace

}  // namespace gpuprep
