#include "launch/policy.h"

#include <gtest/gtest.h>

namespace gpuprep {
namespace {

Report report_with(const std::string& framework) {
  Report report;
  report.frameworks.emplace_back().build.name = framework;
  return report;
}

TEST(FilterPolicy, FiltersOnlyWhereAFrameworkIsNoisy) {
  EXPECT_TRUE(worth_filtering({"python"}, report_with("tensorflow")));
  EXPECT_FALSE(worth_filtering({"python"}, report_with("pytorch")));
  EXPECT_FALSE(worth_filtering({"python"}, Report{}));
}

TEST(FilterPolicy, LeavesTheTerminalToShellsAndPagers) {
  const Report report = report_with("tensorflow");
  for (const std::string line :
       {"bash", "/bin/zsh -l", "bash -ic ls", "bash --rcfile x", "env A=1 fish", "less log", "srun --pty bash"}) {
    EXPECT_FALSE(worth_filtering(words(line), report)) << line;
  }
  for (const std::string line :
       {"bash job.sh -i", "sh -c python", "bash -o pipefail job.sh", "env A=1 python", "srun x"}) {
    EXPECT_TRUE(worth_filtering(words(line), report)) << line;
  }
}

}  // namespace
}  // namespace gpuprep
