#include "repair/search.h"

#include <gmock/gmock.h>

#include "advice/help.h"
#include "fake_machine.h"

namespace gpuprep {
namespace {

class Repairs : public testing::Test {
 protected:
  Repairs() {
    machine.tensorflow();
    machine.environment.set("CUDA_HOME", "/cuda");
  }

  /// "NAME=TARGET" for each planned symlink.
  Strings links() {
    const SetupResult setup = machine.plan({.check = false});
    Strings entries;
    for (const Symlink& link : setup.plan.directory.links()) entries.push_back(link.name + "=" + link.target);
    return entries;
  }

  FakeMachine machine;
};

TEST_F(Repairs, ASoundInstallGetsNone) {
  machine.library("/cuda/lib64/libcufft.so.11");
  EXPECT_THAT(links(), testing::IsEmpty());
}

TEST_F(Repairs, ALibraryComesWithItsFamilyAndItsDependencies) {
  machine.files.remove(FakeMachine::site + "/nvidia/cublas");
  machine.library("/cuda/lib64/libcublas.so.12", {.needed = {"libnvJitLink.so.12"}, .runpath = "$ORIGIN"});
  for (const char* name : {"libcublasLt.so.12", "libnvJitLink.so.12", "libnvjpeg.so.12"})
    machine.library(std::string("/cuda/lib64/") + name);
  EXPECT_THAT(links(), testing::ElementsAre("libcublas.so.12=/cuda/lib64/libcublas.so.12",
                                            "libcublasLt.so.12=/cuda/lib64/libcublasLt.so.12",
                                            "libnvJitLink.so.12=/cuda/lib64/libnvJitLink.so.12"));
}

TEST_F(Repairs, ACopyThatIsTooOldIsPassedOver) {
  machine.files.remove(FakeMachine::site + "/nvidia/cudnn");
  machine.library("/cuda/lib64/libcudnn.so.9", {}, "9.1.0");
  EXPECT_THAT(links(), testing::IsEmpty());
  machine.library("/opt/cuda-12.9/lib64/libcudnn.so.9", {}, "9.10.2");
  EXPECT_THAT(links(), testing::ElementsAre("libcudnn.so.9=/opt/cuda-12.9/lib64/libcudnn.so.9"));
}

TEST_F(Repairs, AFindingOffersTheRepairFirstAndTheVariableInstead) {
  machine.files.remove(FakeMachine::site + "/nvidia/cufft");
  machine.library("/cuda/lib64/libcufft.so.11");
  const Finding finding = machine.doctor().findings.at(0);
  EXPECT_EQ(std::get<Remedy::Link>(finding.remedies.at(0).action).target, "/cuda/lib64/libcufft.so.11");
  EXPECT_THAT(help_lines(finding), testing::ElementsAre("let gpuprep repair it: `gpuprep run -- python train.py`",
                                                        "or add /cuda/lib64 to LD_LIBRARY_PATH"));
}

TEST(Help, JoinsTheStepsOfOneRemedyAndQuotesThem) {
  const PackageManager pip{Installer::pip, "pip", "/my env/python"};
  Finding finding;
  finding.remedies = {{Remedy::Uninstall{pip, {"a"}}, Phrase::quoted("swap them")},
                      {Remedy::Install{pip, {"b>=2"}}, {}, Remedy::Relation::next_step}};
  add_alternatives(finding.remedies, {set_variable(Phrase::quoted("set it"), "X", "a b")});
  EXPECT_THAT(help_lines(finding),
              testing::ElementsAre(
                  "swap them: `'/my env/python' -m pip uninstall -y a && '/my env/python' -m pip install 'b>=2'`",
                  "or set it: `export X='a b'`"));
}

}  // namespace

}  // namespace gpuprep
