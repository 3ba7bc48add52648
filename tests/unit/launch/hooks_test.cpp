#include "launch/hooks.h"

#include <gtest/gtest.h>
#include <sys/shm.h>

namespace gpuprep {
namespace {

TEST(JobLog, KeepsTheStartAndTheEndInBoundedMemory) {
  const JobLog log = JobLog::make().value();
  auto* const shared = static_cast<SharedLog*>(shmat(std::stoi(log.address()), nullptr, 0));
  std::string written;
  for (int line = 0; line < 100000; ++line) {
    shared->add(std::to_string(line) + "\n");
    written += std::to_string(line) + "\n";
    if (line == 30000) {
      EXPECT_EQ(log.text(), written);
    }
  }
  constexpr size_t part = SharedLog::part_bytes;
  EXPECT_EQ(log.text(), written.substr(0, part) + "\n" + written.substr(written.size() - part));
  const std::string before = log.text();
  for (int write = 0; write < 100; ++write) shared->add_from_flood(std::string(1000, '.'));
  shared->add_from_flood("last");
  EXPECT_EQ(log.text(), before + "\n" + std::string(SharedLog::flood_bytes - 4, '.') + "last");
  shared->add(" words");
  EXPECT_TRUE(log.text().ends_with("last words"));
  shmdt(shared);
}

TEST(JobLog, LeavesNoSegmentBehind) {
  const int segment = std::stoi(JobLog::make()->address());
  shmid_ds info{};
  EXPECT_NE(shmctl(segment, IPC_STAT, &info), 0);
}

}  // namespace
}  // namespace gpuprep
