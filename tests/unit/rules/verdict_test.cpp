#include "rules/verdict.h"

#include <gmock/gmock.h>

namespace gpuprep {
namespace {

class Fold : public testing::Test {
 protected:
  Outcome outcome() const { return fold(assessment, situation); }

  const Uuid first{"GPU-0"};
  const Uuid second{"GPU-1"};
  Assessment assessment{.evidence = {all_points.begin(), all_points.end()}};
  Situation situation{.devices = {{first, second}}, .has_cpu_path = true};
};

TEST_F(Fold, WithNothingToGoByTheVerdictIsUnknown) { EXPECT_EQ(fold({}, {}).verdict, Verdict::unknown); }

TEST_F(Fold, GpuNeedsEvidenceOnEachPointThatIsJudged) {
  EXPECT_EQ(outcome().verdict, Verdict::gpu);
  EXPECT_EQ(outcome().gpu_count, 2);
  for (const Point point : all_points) {
    assessment.evidence.erase(point);
    EXPECT_EQ(outcome().verdict, Verdict::unknown);
    EXPECT_THAT(outcome().open_points, testing::ElementsAre(point));
    situation.unjudged.insert(point);
    EXPECT_EQ(outcome().verdict, Verdict::gpu);
  }
}

TEST_F(Fold, CpuNeedsACpuPath) {
  situation.devices->clear();
  EXPECT_EQ(outcome().verdict, Verdict::cpu);
  situation.has_cpu_path = false;
  EXPECT_EQ(outcome().verdict, Verdict::fails);
  situation.has_cpu_path.reset();
  EXPECT_EQ(outcome().verdict, Verdict::unknown);
}

TEST_F(Fold, TheEarliestEffectDecides) {
  assessment.effects = {{Step::computing, Loss::everything}};
  EXPECT_EQ(outcome().verdict, Verdict::fails);
  EXPECT_EQ(outcome().gpu_count, 2);
  assessment.findings.emplace_back().effects = {{Step::opening_libraries, Loss::gpu}};
  EXPECT_EQ(outcome().verdict, Verdict::cpu);
  EXPECT_EQ(outcome().gpu_count, 0);
  EXPECT_EQ(outcome().doubtful_stage, Stage::computing);
  assessment.effects.push_back({Step::importing, Loss::everything});
  EXPECT_EQ(outcome().verdict, Verdict::fails);
}

TEST_F(Fold, OnlyTheFirstListedDeviceDecides) {
  assessment.effects = {{Step::computing, Loss::everything, second}};
  EXPECT_EQ(outcome().verdict, Verdict::gpu);
  EXPECT_THAT(outcome().usable, testing::ElementsAre(first));
  assessment.effects.push_back({Step::starting_runtime, Loss::gpu, first});
  EXPECT_EQ(outcome().verdict, Verdict::fails);
  EXPECT_EQ(outcome().gpu_count, 1);
}

TEST_F(Fold, APackageIsNoSurerThanItsParent) {
  Outcome parent{.verdict = Verdict::cpu, .gpu_count = 0};
  situation.parent = &parent;
  EXPECT_EQ(outcome().verdict, Verdict::cpu);
  parent = {.open_points = {Point::code}};
  EXPECT_EQ(outcome().verdict, Verdict::unknown);
  assessment.effects = {{Step::computing, Loss::everything}};
  EXPECT_EQ(outcome().verdict, Verdict::fails);
}

}  // namespace
}  // namespace gpuprep
