#include <gmock/gmock.h>

#include "fake_machine.h"
#include "report/exit_status.h"

namespace gpuprep {
namespace {

class Engine : public testing::Test {
 protected:
  Engine() { machine.tensorflow(); }

  std::optional<std::string> planned(const SetupRequest& request, const std::string& variable) {
    return changed(machine.environment, machine.plan(request).plan.changes).get(variable);
  }

  FakeMachine machine;
  const std::string cufft = FakeMachine::wheel("cufft", "libcufft.so.11.2.3");
};

TEST_F(Engine, AsksTheDriverAndTheInterpreterOnceHoweverManyRepairsItTries) {
  machine.write("/bad/libcufft.so.11", "text");
  machine.write("/bad/libcusolver.so.11", "text");
  machine.environment.set("LD_LIBRARY_PATH", "/bad");
  EXPECT_TRUE(machine.doctor().findings.at(0).repairable);
  EXPECT_THAT(machine.started, testing::ElementsAre("/gpuprep", "/gpuprep", "/env/bin/python"));
}

TEST_F(Engine, ALibraryThatCannotBeMappedIsNotJudged) {
  machine.files.put(cufft, {.content = elf_bytes({}), .error = ENOMEM});
  const Report report = machine.doctor();
  EXPECT_THAT(ids_of(report.findings), testing::ElementsAre("not-checked"));
  EXPECT_EQ(report.outcomes.at(0).verdict, Verdict::unknown);
  EXPECT_EQ(exit_status(report.findings), 3);
  EXPECT_FALSE(machine.plan({.backend = Backend::gpu}).refusal);
}

TEST_F(Engine, AFileThatMayNotBeReadIsNotCalledMissing) {
  for (const std::string& path : {cufft, FakeMachine::site + "/tensorflow/python/platform/build_info.py"}) {
    machine.files.put(path, {.content = elf_bytes({}), .error = EACCES});
    EXPECT_THAT(ids_of(machine.doctor().findings), testing::ElementsAre("library-unreadable")) << path;
  }
}

TEST_F(Engine, RefusesWhatItCannotRepairUnlessToldNotToCheck) {
  machine.files.remove(cufft);
  const SetupResult refused = machine.plan();
  EXPECT_TRUE(refused.refusal);
  EXPECT_THAT(ids_of(refused.obstacles), testing::ElementsAre("library-missing"));
  EXPECT_FALSE(machine.plan({.check = false}).refusal);
}

TEST_F(Engine, WithNoGpuGoesOnAndSaysSoUnlessOneIsRequired) {
  machine.cards.clear();
  EXPECT_THAT(machine.plan().notices, testing::ElementsAre(testing::HasSubstr("running on the CPU")));
  EXPECT_TRUE(machine.plan({.backend = Backend::gpu}).refusal);
}

TEST_F(Engine, SetsGrowthUnlessTheUserHasChosen) {
  EXPECT_EQ(planned({}, "TF_FORCE_GPU_ALLOW_GROWTH"), "true");
  EXPECT_EQ(planned({.growth = false}, "TF_FORCE_GPU_ALLOW_GROWTH"), std::nullopt);
  machine.environment.set("TF_FORCE_GPU_ALLOW_GROWTH", "false");
  EXPECT_EQ(planned({}, "TF_FORCE_GPU_ALLOW_GROWTH"), "false");
}

TEST_F(Engine, TheCpuBackendHidesTheGpusWithoutAskingTheDriver) {
  EXPECT_EQ(planned({.backend = Backend::cpu}, "CUDA_VISIBLE_DEVICES"), "-1");
  EXPECT_THAT(machine.started, testing::ElementsAre("/env/bin/python"));
}

TEST_F(Engine, JudgesOnlyTheCardsThatWereChosen) {
  machine.cards = {"5.0", "8.0"};
  EXPECT_TRUE(machine.plan().refusal);
  EXPECT_FALSE(machine.plan({.sharing = {.devices = "1"}}).refusal);
}

TEST_F(Engine, ATrialThatContradictsThePredictionIsAFinding) {
  machine.trial_output = "\ngpuprep-count 2\n\ngpuprep-verdict gpu\n";
  EXPECT_THAT(machine.doctor({.verify = true}).findings, testing::IsEmpty());
  machine.trial_output = "\ngpuprep-count 0\n\ngpuprep-verdict cpu\n";
  EXPECT_THAT(ids_of(machine.doctor({.verify = true}).findings), testing::ElementsAre("prediction-wrong"));
}

}  // namespace

}  // namespace gpuprep
