#include "repair/search.h"

#include <gmock/gmock.h>

#include "repair/cures.h"
#include "rules/evaluate.h"
#include "sample_facts.h"

namespace gpuprep {
namespace {

/// TensorFlow lacks cuDNN, of which there are several copies. A stand-in for the loader says what a link would bring.
class RepairSearch : public testing::Test {
 protected:
  void add_copy(const std::string& path, const Version& version) {
    const LibraryFile file{path, cudnn, version, Version{12}, {1, copies.size() + 1}};
    copies.push_back({file, "a toolkit", file});
  }

  Prediction predict(const Repair& repair) {
    Facts facts = start;
    LinkDirectory directory;
    Library& library = facts.frameworks[0].libraries[1] = {cudnn};
    library.candidates = copies;
    for (const Candidate& copy : copies) {
      if (!repair.libraries.contains(cudnn) || repair.libraries.at(cudnn).target != copy.file.path) continue;
      directory.libraries = {repair.libraries.at(cudnn)};
      library.file = copy.file;
      library.state = has(damaged, copy.file.path) ? LibraryState::corrupt : LibraryState::found;
      if (facts.frameworks.size() > 1) facts.frameworks[1].libraries[1].file = copy.file;  // A link reaches everyone.
    }
    return {evaluate(std::move(facts)), directory};
  }

  Proof search() {
    return search_repair([&](const Repair& repair) { return predict(repair); }, {}, true);
  }

  const Soname cudnn{"libcudnn.so.9"};
  Facts start = sample_facts();
  std::vector<Candidate> copies;
  Strings damaged;
};

TEST_F(RepairSearch, WithNoCopyThereIsNoRepair) {
  const Proof proof = search();
  EXPECT_TRUE(proof.repair.empty());
  EXPECT_EQ(proof.after.report.outcomes[0].verdict, Verdict::cpu);
}

TEST_F(RepairSearch, PassesOverCopiesThatAreTooOldOrDoNotLoad) {
  add_copy("/old/libcudnn.so.9", {9, 1});
  add_copy("/damaged/libcudnn.so.9", {9, 3});
  add_copy("/sound/libcudnn.so.9", {9, 3});
  damaged = {"/damaged/libcudnn.so.9"};
  const Proof proof = search();
  EXPECT_EQ(proof.repair.libraries.at(cudnn).target, "/sound/libcudnn.so.9");
  EXPECT_EQ(proof.before.report.outcomes[0].verdict, Verdict::cpu);
  EXPECT_EQ(proof.after.report.outcomes[0].verdict, Verdict::gpu);
}

TEST_F(RepairSearch, KeepsNoRepairThatLeavesAnotherFrameworkWorseOff) {
  Observed& other = start.frameworks.emplace_back(sample_framework("pytorch", "2.8.0"));
  other.loads.version_rules[0].least = Version{9, 10};
  other.libraries[1].file->version = Version{9, 10};
  add_copy("/a/libcudnn.so.9", {9, 3});
  EXPECT_TRUE(search().repair.empty());
  copies.clear();
  add_copy("/b/libcudnn.so.9", {9, 10});
  EXPECT_EQ(search().repair.libraries.at(cudnn).target, "/b/libcudnn.so.9");
}

TEST_F(RepairSearch, TakesAFrameworkFromTheCpuToAFailureOnlyIfNoJobWouldStart) {
  start.frameworks[0].code.architectures = architectures_named("sm_70");
  start.frameworks[0].libraries[1] = {cudnn};
  add_copy("/a/libcudnn.so.9", {9, 3});
  EXPECT_EQ(search().after.report.outcomes[0].verdict, Verdict::fails);
  start.frameworks.push_back(sample_framework("pytorch", "2.8.0"));
  EXPECT_EQ(search().after.report.outcomes[0].verdict, Verdict::cpu);
}

TEST_F(RepairSearch, RepairsOnlyWhatWasAskedAbout) {
  add_copy("/sound/libcudnn.so.9", {9, 3});
  start.search.asked = {"pytorch"};
  EXPECT_TRUE(search().repair.empty());
}

TEST_F(RepairSearch, ACuredFindingOffersTheRepairFirst) {
  add_copy("/sound/libcudnn.so.9", {9, 3});
  const Proof proof = search();
  const Finding finding = findings_with_cures(proof.before.report, proof.after, {{"gpuprep", "run"}, false}).at(0);
  EXPECT_TRUE(finding.repairable);
  EXPECT_FALSE(finding.fixable);
  EXPECT_EQ(std::get<Remedy::Link>(finding.remedies.at(0).action).target, "/sound/libcudnn.so.9");
  EXPECT_EQ(finding.remedies.at(1).relation, Remedy::Relation::alternative);
}

}  // namespace
}  // namespace gpuprep
