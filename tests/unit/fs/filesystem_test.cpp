#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "fs/cached.h"
#include "fs/real.h"
#include "fs/rooted.h"
#include "memory_filesystem.h"

namespace gpuprep {
namespace {

const std::map<std::string, std::string> sample_links{{"/lib", "usr/lib"},
                                                      {"/usr/lib/absolute", "/usr/lib/file"},
                                                      {"/usr/lib/above", "../../../../../../../../etc/passwd"},
                                                      {"/usr/lib/loop", "loop"}};

/// The same files in memory, and on the disk below a root.
class EveryFilesystem : public testing::TestWithParam<bool> {
 protected:
  EveryFilesystem() {
    if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error("mkdtemp");
    std::filesystem::create_directories(root_ + "/usr/lib");
    std::ofstream(root_ + "/usr/lib/file") << "content";
    memory_.put("/usr/lib/file", {.content = "content"});
    for (const auto& [path, target] : sample_links) {
      std::filesystem::create_symlink(target, root_ + path);
      memory_.put(path, {.target = target});
    }
    rooted_.emplace(real_filesystem(), root_);
  }
  void TearDown() override { std::filesystem::remove_all(root_); }

  const Filesystem& files() const { return GetParam() ? static_cast<const Filesystem&>(*rooted_) : memory_; }

 private:
  std::string root_ = testing::TempDir() + "gpuprep-XXXXXX";
  MemoryFilesystem memory_;
  std::optional<RootedFilesystem> rooted_;
};

TEST_P(EveryFilesystem, FollowsSymlinksInsideItself) {
  EXPECT_EQ(files().read("/lib/absolute").value(), "content");
  EXPECT_EQ(files().real_path("/lib/absolute"), "/usr/lib/file");
  EXPECT_EQ(files().link_target("/lib/absolute"), "/usr/lib/file");
  EXPECT_EQ(files().status("/lib/absolute")->identity, files().status("/usr/lib/file")->identity);
  EXPECT_THAT(files().names_in("/lib"), testing::ElementsAre("above", "absolute", "file", "loop"));
}

TEST_P(EveryFilesystem, NothingLeadsOutOfIt) {
  EXPECT_TRUE(is_absent(files().read("/lib/above").error()));
  EXPECT_FALSE(files().exists("/../../../../etc/passwd"));
}

TEST_P(EveryFilesystem, TellsALoopFromAnAbsentFile) {
  EXPECT_EQ(files().status("/lib/loop").error().system_code, ELOOP);
  EXPECT_EQ(files().status("/lib/none").error().system_code, ENOENT);
  EXPECT_EQ(files().real_path("/lib/none"), "/lib/none");
}

TEST_P(EveryFilesystem, FoldsDotsOnlyWhereThatKeepsTheFile) {
  EXPECT_EQ(files().normalized("//usr/./lib/../lib/file"), "/usr/lib/file");
  EXPECT_EQ(files().normalized("/lib/../../usr/lib/file"), "/usr/lib/file");
  EXPECT_EQ(files().normalized("/lib/.."), "/usr");
}

TEST_P(EveryFilesystem, ReadsWithinLimits) {
  EXPECT_EQ(files().read_start("/usr/lib/file", 3).value(), "con");
  EXPECT_EQ(files().map("/usr/lib/file", 0, 100)->bytes, "content");
  EXPECT_THAT(files().read("/usr/lib/file", 3).error().message, testing::HasSubstr("longer than 3"));
  EXPECT_EQ(files().find_program("file", Environment({"PATH=/lib"})).error().system_code, EACCES);
}

INSTANTIATE_TEST_SUITE_P(RootedAndInMemory, EveryFilesystem, testing::Bool());

TEST(CachedFilesystem, AsksOnce) {
  MemoryFilesystem memory;
  memory.put("/a[1]/x/lib.so", {});
  const CachedFilesystem cached(memory);
  EXPECT_THAT(cached.glob("/a[1]", "*/lib.*"), testing::ElementsAre("/a[1]/x/lib.so"));
  memory.remove("/a[1]");
  EXPECT_THAT(cached.entries("/a[1]/x"), testing::ElementsAre("lib.so"));
}

TEST(CachedFilesystem, NotesOnlyFailuresThatSayNothingOfTheFile) {
  MemoryFilesystem memory;
  memory.put("/private", {.error = EACCES});
  memory.put("/large", {.error = ENOMEM});
  const CachedFilesystem cached(memory);
  for (const char* path : {"/private", "/large", "/absent"}) EXPECT_FALSE(cached.map(path, 0, 1));
  ASSERT_EQ(cached.failures().size(), 1U);
  EXPECT_EQ(cached.failures()[0].system_code, ENOMEM);
}

}  // namespace

}  // namespace gpuprep
