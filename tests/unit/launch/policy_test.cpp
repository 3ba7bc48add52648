#include "launch/policy.h"

#include <gtest/gtest.h>

namespace gpuprep {
namespace {

Report report_with(bool noisy) {
  Report report;
  report.frameworks.emplace_back().build.quirks.noisy = noisy;
  return report;
}

TEST(FilterPolicy, FiltersOnlyWhereAFrameworkIsNoisy) {
  EXPECT_TRUE(worth_filtering({"python"}, report_with(true)));
  EXPECT_FALSE(worth_filtering({"python"}, report_with(false)));
  EXPECT_FALSE(worth_filtering({"python"}, Report{}));
}

TEST(FilterPolicy, LeavesTheTerminalToShellsAndPagers) {
  const Report report = report_with(true);
  for (const std::string line :
       {"bash", "/bin/zsh -l", "bash -ic ls", "bash --rcfile x", "fish", "less log", "srun --pty bash"}) {
    EXPECT_FALSE(worth_filtering(words(line), report)) << line;
  }
  for (const std::string line : {"bash job.sh -i", "sh -c python", "bash -o pipefail job.sh", "python", "srun x"}) {
    EXPECT_TRUE(worth_filtering(words(line), report)) << line;
  }
}

}  // namespace
}  // namespace gpuprep
