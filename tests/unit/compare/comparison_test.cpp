#include "compare/comparison.h"

#include <gmock/gmock.h>

#include <random>

namespace gpuprep {
namespace {

Comparison compare_reports(std::string_view bytes) {
  Comparer comparer;
  JsonSplitter splitter([&](const FoundDocument& document) { comparer.add("-", document); });
  splitter.feed(bytes);
  splitter.finish();
  return comparer.finish(std::nullopt);
}

/// About `padding` + 150 bytes, with the host's name at the start and `python` at the end.
std::string padded_report(const std::string& host, const std::string& python, size_t padding) {
  return formatted(
             R"({{"schema":1,"host":{{"name":"{}","gpus":[]}},"frameworks":[],"findings":[],"x":"{}","python":"{}"}})",
             host, std::string(padding, 'x'), python) +
         "\n";
}

/// Mixes lines as srun does: 1024 bytes at a time, each line's in order.
std::string shuffled_in_pieces(Strings lines, unsigned seed) {
  std::mt19937 random(seed);
  std::string mixed;
  while (!lines.empty()) {
    std::string& line = lines[random() % lines.size()];
    mixed += line.substr(0, 1024);
    line.erase(0, 1024);
    std::erase(lines, "");
  }
  return mixed;
}

TEST(SrunChunks, MixedReportsComeBackToTheirOwnHostsAtEveryLength) {
  for (unsigned padding = 850; padding < 3100; padding += padding < 2000 ? 1 : 17) {
    Strings lines{"a line from a prologue\n"};
    for (const std::string host : {"n1", "n2", "n3"}) {
      lines.push_back(with_chunk_checksums(padded_report(host, host == "n2" ? "/odd" : "/usr", padding)));
    }
    const Comparison comparison = compare_reports(shuffled_in_pieces(lines, padding));
    ASSERT_EQ(comparison.reports, 3U) << padding;
    ASSERT_EQ(comparison.unread_count, 1U) << padding;
    ASSERT_EQ(comparison.groups.at(1).members.at(0).host, "n2") << padding;
  }
}

TEST(SrunChunks, AReportThatLacksOneIsNamed) {
  const std::string cut = with_chunk_checksums(padded_report("n1", "/a", 3000)).substr(0, 2048);
  const Comparison comparison = compare_reports(cut + with_chunk_checksums(padded_report("n2", "/a", 3000)));
  EXPECT_EQ(comparison.groups.at(0).members.at(0).host, "n2");
  EXPECT_THAT(comparison.unread.at(0).problem, testing::HasSubstr("cut short"));
}

TEST(SrunChunks, AnEditedReportIsStillRead) {
  const std::string edited = replace_all(with_chunk_checksums(padded_report("n1", "/a", 3000)), "/a", "/other");
  EXPECT_TRUE(compare_reports(edited).passes());
}

TEST(ReportSummaries, WhereTheFrameworksStandInAReportDoesNotMatter) {
  const Comparison comparison = compare_reports(
      R"({"schema":1,"python":"/a","host":{"gpus":[]},"findings":[],"frameworks":[]}
         {"schema":1,"frameworks":[],"host":{"gpus":[]},"findings":[],"python":"/a"}
         {"schema":1,"host":{"gpus":[],"frameworks":[1]},"frameworks":[],"findings":[],"python":"/a"}
         {"schema":1,"python":"/b","host":{"gpus":[]},"findings":[],"frameworks":[]}
         {,"frameworks":[],"schema":1,"host":{"gpus":[]},"findings":[],"python":"/a"})");
  EXPECT_EQ(comparison.groups.at(0).members.size(), 3U);
  EXPECT_EQ(comparison.groups.at(1).differences.at(0).value, "/b");
  EXPECT_EQ(comparison.unread.at(0).line, 5U);
}

TEST(JsonSplitter, TheSizeOfTheReadsDoesNotMatter) {
  const std::string input = "0: {\r\n1: {\"a\":\r\n0:   \"b\": \"}\\\"\"\r\n1: 1}\r\n0: }\r\n";
  for (size_t size = 1; size <= input.size(); ++size) {
    Strings found;
    JsonSplitter splitter([&](const FoundDocument& one) { found.push_back(formatted("{} {}", one.line, *one.text)); });
    for (size_t at = 0; at < input.size(); at += size) splitter.feed(std::string_view(input).substr(at, size));
    splitter.finish();
    EXPECT_THAT(found, testing::ElementsAre("2 {\"a\":1}", "1 {  \"b\": \"}\\\"\"}")) << size;
  }
}

TEST(JsonSplitter, NoDamageToAReportPassesUnlessItIsStillOne) {
  const std::string whole = padded_report("n1", "/a", 0);
  for (size_t length = 1; length + 1 < whole.size(); ++length) {
    const Comparison comparison = compare_reports(whole.substr(0, length) + "\n" + whole);
    EXPECT_EQ(comparison.reports, 1U) << length;
    EXPECT_EQ(comparison.unread.at(0).line, 1U) << length;
  }
}

}  // namespace
}  // namespace gpuprep
