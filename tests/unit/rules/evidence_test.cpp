#include <gmock/gmock.h>

#include "rules/evaluate.h"
#include "sample_facts.h"

namespace gpuprep {
namespace {

struct FactsChange {
  std::string name;
  std::function<void(Facts&)> apply;
};

FactsChange in_each_component(std::string name, const std::function<void(Observed&)>& apply) {
  return {std::move(name), [apply](Facts& facts) {
            for (Observed* component : facts.all()) apply(*component);
          }};
}

FactsChange with_cards(const Version& capability) {
  return {"cards of " + capability.str(), [capability](Facts& facts) {
            for (RuntimeDevice& device : facts.host.cuda.devices) device.capability = capability;
          }};
}

FactsChange with_driver(const Version& cuda) {
  return {"a driver for " + cuda.str(), [cuda](Facts& facts) { facts.host.cuda.version = cuda; }};
}

/// What is wrong with a machine or an installation, or differs from the sample.
std::vector<FactsChange> sample_faults() {
  return {{"nothing", [](Facts&) {}},
          with_cards({3, 5}),
          with_cards({6, 0}),
          with_cards({8, 7}),
          with_cards({9, 0}),
          with_cards({12, 0}),
          with_driver({11, 4}),
          with_driver({12, 2}),
          with_driver({13, 0}),
          {"no device", [](Facts& facts) { facts.host.cuda.devices.clear(); }},
          {"a hung driver",
           [](Facts& facts) {
             facts.host.cuda = {};
             facts.host.cuda.probe.state = ProbeState::hung;
           }},
          {"no cuDNN", [](Facts& facts) { facts.frameworks[0].libraries[1] = {Soname("libcudnn.so.9")}; }},
          {"an old cuDNN",
           [](Facts& facts) {
             facts.frameworks[0].libraries[1] = found_library("libcudnn.so.9", Need::gpu, {9, 1});
           }},
          {"a CPU build", [](Facts& facts) { facts.frameworks[0].kind = BuildKind::cpu; }},
          {"an extension for other cards",
           [](Facts& facts) { facts.packages[0].code.architectures = architectures_named("sm_70"); }}};
}

std::vector<FactsChange> evidence_removals() {
  return {in_each_component("the kind of build", [](Observed& one) { one.kind = BuildKind::unknown; }),
          in_each_component("the version", [](Observed& one) { one.version.reset(); }),
          in_each_component("the CUDA", [](Observed& one) { one.code.cuda.reset(); }),
          in_each_component("the minor CUDA",
                            [](Observed& one) {
                              if (one.code.cuda) one.code.cuda = Version{one.code.cuda->part(0)};
                            }),
          in_each_component("the architectures", [](Observed& one) { one.code.architectures.clear(); }),
          in_each_component("the replay",
                            [](Observed& one) {
                              one.replayed = false;
                              one.libraries.clear();
                            }),
          in_each_component("the libraries' versions",
                            [](Observed& one) {
                              for (Library& library : one.libraries) {
                                if (library.file) library.file->version.reset();
                              }
                            }),
          in_each_component("the toolchain", [](Observed& one) { one.toolchain.reset(); }),
          {"the driver's CUDA", [](Facts& facts) { facts.host.cuda.version.reset(); }},
          {"the driver's answer", [](Facts& facts) { facts.host.cuda = {}; }},
          {"the capabilities",
           [](Facts& facts) {
             for (RuntimeDevice& device : facts.host.cuda.devices) device.capability.reset();
           }},
          {"a file", [](Facts& facts) { facts.search.unread = {"it could not be mapped"}; }}};
}

Facts with_framework(const std::string& name, const std::string& version) {
  Facts facts = sample_facts();
  Observed& framework = facts.frameworks[0] = sample_framework(name, version);
  if (framework.quirks.compiles_for_card)
    framework.toolchain = Toolchain{Tool{"/ptxas", {}, Version{12, 5}}, Tool{"/libdevice", {}, {}}, {}, {}};
  facts.packages = {sample_extension(framework)};
  return facts;
}

/// Takes each piece away, and then each further one.
void expect_no_new_pass(const Report& report, const std::string& story, size_t first_removal, int depth) {
  static const std::vector<FactsChange> removals = evidence_removals();
  for (size_t i = first_removal; i < removals.size(); ++i) {
    Facts facts = static_cast<const Facts&>(report);
    removals[i].apply(facts);
    const Report poorer = evaluate(std::move(facts));
    for (size_t k = 0; k < report.outcomes.size(); ++k) {
      EXPECT_FALSE(poorer.outcomes[k].verdict == Verdict::gpu && report.outcomes[k].verdict != Verdict::gpu)
          << report.all()[k]->name << " with " << story << ", without " << removals[i].name;
    }
    if (depth > 1) expect_no_new_pass(poorer, story + ", without " + removals[i].name, i + 1, depth - 1);
  }
}

TEST(Evidence, ToTakeAnyAwayNeverTurnsAnotherVerdictIntoGpu) {
  const std::vector<FactsChange> faults = sample_faults();
  std::set<Verdict> seen;
  for (const Facts& sound :
       {with_framework("tensorflow", "2.19.1"), with_framework("pytorch", "2.8.0"), with_framework("jax", "0.4.38")}) {
    ASSERT_EQ(evaluate(sound).outcomes.at(1).verdict, Verdict::gpu);
    for (size_t first = 0; first < faults.size(); ++first) {
      for (size_t second = first; second < faults.size(); ++second) {
        Facts facts = sound;
        faults[first].apply(facts);
        faults[second].apply(facts);
        const Report report = evaluate(std::move(facts));
        seen.insert(report.outcomes[0].verdict);
        expect_no_new_pass(report, faults[first].name + " and " + faults[second].name, 0, first == 0 ? 2 : 1);
      }
    }
  }
  EXPECT_EQ(seen.size(), 4);
}

class TrialEvidence : public testing::Test {
 protected:
  Outcome after(Stage stage, size_t component = 0) {
    Facts tried = facts;
    Trial& trial = tried.all()[component]->trial.emplace();
    trial.result = TrialResult::passed;
    trial.stage = stage;
    if (stage != Stage::importing) trial.gpu_count = 2;
    return evaluate(std::move(tried)).outcomes.at(component);
  }

  Facts facts = with_framework("pytorch", "2.8.0");
};

TEST_F(TrialEvidence, OnlyAComputationShowsThatThereIsCodeForTheCard) {
  facts.frameworks[0].code.architectures.clear();
  EXPECT_THAT(after(Stage::listing).open_points, testing::ElementsAre(Point::code));
  EXPECT_EQ(after(Stage::computing).verdict, Verdict::gpu);
}

TEST_F(TrialEvidence, AListingDoesNotRefuteAFailureThatComesLater) {
  facts.frameworks[0].code.architectures = architectures_named("sm_70");
  EXPECT_EQ(after(Stage::listing).verdict, Verdict::fails);
  EXPECT_EQ(after(Stage::computing).verdict, Verdict::gpu);
}

TEST_F(TrialEvidence, ThereIsNoneWhereAFileCouldNotBeRead) {
  facts.search.unread = {"it could not be mapped"};
  EXPECT_EQ(after(Stage::computing).verdict, Verdict::unknown);
}

TEST_F(TrialEvidence, AnImportAloneNeverGivesGpu) {
  facts.packages[0].code = {.has_no_kernels = true};
  facts.packages[0].libraries = {{Soname("libc10_cuda.so"), Need::start}};
  EXPECT_EQ(evaluate(facts).outcomes.at(1).verdict, Verdict::fails);
  EXPECT_EQ(after(Stage::importing, 1).verdict, Verdict::unknown);
}

TEST(Jetson, RunsDesktopCubinsOnlyFromCuda13_2) {
  Facts facts = with_framework("pytorch", "2.8.0");
  with_cards({8, 7}).apply(facts);
  with_driver({13, 2}).apply(facts);
  const auto verdict = [&](const Version& cuda, const std::string& architectures) {
    facts.frameworks[0].code = {cuda, std::nullopt, architectures_named(architectures)};
    return evaluate(facts).outcomes[0].verdict;
  };
  EXPECT_EQ(verdict({12, 8}, "sm_80 sm_90"), Verdict::fails);
  EXPECT_EQ(verdict({12, 8}, "sm_87"), Verdict::gpu);
  EXPECT_EQ(verdict({12, 8}, "sm_80 compute_80"), Verdict::gpu);
  EXPECT_EQ(verdict({13, 0}, "sm_80 sm_90"), Verdict::unknown);
  EXPECT_EQ(verdict({13, 2}, "sm_80 sm_90"), Verdict::gpu);
  with_cards({8, 9}).apply(facts);
  EXPECT_EQ(verdict({12, 8}, "sm_87"), Verdict::fails);
  EXPECT_EQ(verdict({12, 8}, "sm_80"), Verdict::gpu);
}

}  // namespace
}  // namespace gpuprep
