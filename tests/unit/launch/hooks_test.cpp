#include "launch/hooks.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

namespace gpuprep {
namespace {

TEST(JobLog, KeepsTheStartAndTheEndInBoundedMemory) {
  const JobLog log = JobLog::make().value();
  auto* const shared = static_cast<SharedLog*>(
      mmap(nullptr, sizeof(SharedLog), PROT_READ | PROT_WRITE, MAP_SHARED, log.descriptor(), 0));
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
  munmap(shared, sizeof(SharedLog));
}

TEST(JobLog, LeavesNoDescriptorBehind) {
  const int descriptor = JobLog::make()->descriptor();
  EXPECT_GT(descriptor, 2);
  EXPECT_EQ(fcntl(descriptor, F_GETFD), -1);
}

}  // namespace
}  // namespace gpuprep
