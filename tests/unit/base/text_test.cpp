#include "base/text.h"

#include <gtest/gtest.h>

#include "base/units.h"
#include "base/version.h"

namespace gpuprep {
namespace {

TEST(Text, SplitKeepsEmptyFieldsAndWordsDropsThem) {
  EXPECT_EQ(split(":a;:b", ":;"), (Strings{"", "a", "", "b"}));
  EXPECT_EQ(words(" a \t b\n"), (Strings{"a", "b"}));
}

TEST(Text, ListingNamesAFewAndCountsTheRest) {
  EXPECT_EQ(listing({"a"}), "a");
  EXPECT_EQ(listing({"a", "b", "c"}), "a, b and c");
  EXPECT_EQ(listing({"a", "b", "c", "d"}, 2), "a, b and 2 more");
}

TEST(Text, PrintableEscapesWhatCouldSteerATerminal) {
  EXPECT_EQ(printable("caf\xc3\xa9 \xe6\x97\xa5"), "caf\xc3\xa9 \xe6\x97\xa5");
  EXPECT_EQ(printable("\x1b[2J\n\xff\xc2\x9b"), "\\x1b[2J\\x0a\\xff\\xc2\\x9b");
  EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), "\\xe2\\x80\\xae");
}

TEST(Units, SizesAreBinaryAndNeedAUnit) {
  EXPECT_EQ(parse_bytes("8G").value(), 8 * gibibyte);
  EXPECT_EQ(parse_bytes("1.5 GiB").value(), 1536 * mebibyte);
  for (const char* text : {"8", "-1G", "G", "nanG", "infG", "8X", "99999999999T"})
    EXPECT_FALSE(parse_bytes(text)) << text;
  EXPECT_EQ(format_bytes(40 * gibibyte), "40 GiB");
}

TEST(Units, ABareDurationIsSeconds) {
  EXPECT_EQ(parse_duration("90").value(), std::chrono::seconds(90));
  EXPECT_EQ(parse_duration("1.5h").value(), std::chrono::minutes(90));
  EXPECT_FALSE(parse_duration("soon"));
  EXPECT_FALSE(parse_duration("99999999d"));
}

TEST(Versions, CompareByNumberAndIgnoreASuffix) {
  EXPECT_EQ(Version::parse("2.11.0+cu130"), (Version{2, 11}));
  EXPECT_TRUE(Version::parse("9.10") > Version::parse("9.9.1"));
  EXPECT_FALSE(Version::parse("v1"));
}

}  // namespace
}  // namespace gpuprep
