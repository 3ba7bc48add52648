#include "base/version.h"

#include <gtest/gtest.h>

namespace gpuprep {
namespace {

bool in_range(const char* range, const char* version) {
  return VersionRange::parse(range).value().contains(Version::parse(version).value());
}

TEST(VersionRanges, CompareAsPep440Does) {
  EXPECT_TRUE(in_range(">=2.5, <2.9", "2.8.9"));
  EXPECT_FALSE(in_range(">=2.5,<2.9", "2.9.0"));
  EXPECT_FALSE(in_range(">2", "2.0"));
  EXPECT_TRUE(in_range("~=2.8.0", "2.8.1"));
  EXPECT_FALSE(in_range("~=2.8.0", "2.10.0"));
  EXPECT_EQ(VersionRange::parse("<10.0,>=9.8")->least(), (Version{9, 8}));
  EXPECT_FALSE(VersionRange::parse("=>2"));
}

TEST(VersionRanges, TakeEqualityForAPrefixAsCondaAndTheDataFilesDo) {
  for (const char* range : {"==2.21", "=2.21", "2.21", "2.21.*", "2.21*"}) {
    EXPECT_TRUE(in_range(range, "2.21.3")) << range;
    EXPECT_FALSE(in_range(range, "2.22")) << range;
  }
  EXPECT_FALSE(in_range("!=2.21", "2.21.3"));
}

TEST(VersionRanges, ReduceEachBoundToItsNumbers) {
  EXPECT_TRUE(in_range("==2.10.0+cu128", "2.10.0"));
  EXPECT_TRUE(in_range(">=8.8,<9.0a0", "8.9.7"));
  EXPECT_FALSE(in_range(">=8.8,<9.0a0", "9.0"));
}

}  // namespace
}  // namespace gpuprep
