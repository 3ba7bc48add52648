#include "logs/filter.h"

#include <gtest/gtest.h>

#include <random>

#include "base/format.h"
#include "logs/filter_rules.h"
#include "logs/samples.h"

namespace gpuprep {
namespace {

const Notices& built_in_notices() {
  static const Notices notices = read_notices(KnowledgeFiles()).value();
  return notices;
}

/// What reaches the stream of each write, in turn.
class Writer {
 public:
  explicit Writer(const Strings& expected = {}) : rules_(filter_rules(built_in_notices(), expected)) {}

  std::string write(std::string_view bytes, bool all_lines = true) {
    LogFilter::Kept kept;
    LogFilter(rules_).apply(bytes, all_lines, continuation_, kept);
    std::string output;
    for (size_t i = 0; i < kept.part_count; ++i)
      output += bytes.substr(kept.parts[i].begin, kept.parts[i].end - kept.parts[i].begin);
    for (size_t i = 0; i < kept.dropped_count; ++i) ++dropped[static_cast<FindingId>(kept.dropped[i])];
    EXPECT_EQ(kept.whole, output == bytes);
    return output;
  }

  Dropped dropped;

 private:
  std::string rules_;
  LogFilter::Continuation continuation_{};
};

std::string filtered(std::string_view input) { return Writer().write(input); }

void expect_unchanged(const std::string& input) { EXPECT_EQ(filtered(input), input); }

TEST(LogFilter, DropsNoiseWithItsContinuationLinesAndCountsIt) {
  Writer filter;
  EXPECT_EQ(filter.write("one\n" + samples::noise + samples::no_libraries + samples::factory + "\r\ntwo\n"),
            "one\n" + samples::no_libraries + "two\n");
  EXPECT_EQ(filter.dropped, (Dropped{{FindingId::noise_duplicate_registration, 2},
                                     {FindingId::noise_cpu_notice, 1},
                                     {FindingId::noise_numa, 1},
                                     {FindingId::noise_absl, 1}}));
}

TEST(LogFilter, DropsEveryNoticeAndNoneWithAnErrorGluedOn) {
  for (const Notice& notice : built_in_notices()) {
    if (notice.bare) continue;
    SCOPED_TRACE(notice.text);
    const std::string first = "I a/b.cc:1] " + samples::example_of(notice.text);
    const std::string second = notice.next_line.empty() ? "" : samples::example_of(notice.next_line) + "\n";
    EXPECT_EQ(filtered(first + "\n" + second), "");
    expect_unchanged(first + "RuntimeError: it broke\n");
    expect_unchanged(first + " Segmentation fault\n");
  }
}

TEST(LogFilter, DropsTheNoticesThatHaveNoHeader) {
  for (const Notice& notice : built_in_notices()) {
    if (!notice.bare) continue;
    const std::string line = samples::example_of(notice.text);
    EXPECT_EQ(filtered(formatted("{0}\n{0}\nkept\n{0}\n", line)), "kept\n");
    expect_unchanged(line + " Killed\n");
  }
}

TEST(LogFilter, KeepsWhatStandsBeforeNoiseAndTheLineEnd) {
  EXPECT_EQ(filtered("ValueError: bad" + samples::factory + "\nnext\n"), "ValueError: bad\nnext\n");
  EXPECT_EQ(filtered("\r 10%|#  |" + samples::factory + "\n"), "\r 10%|#  |\n");
  EXPECT_EQ(filtered("E a.cc:1] lost it" + samples::factory + "\n"), "E a.cc:1] lost it\n");
}

TEST(LogFilter, DropsALaunchersLabelWithItsLine) {
  for (const std::string label : {"[1,0]<stderr>:", "[rank3]: ", " 7: ", "(pid=3343) ", "0: [default1]:"}) {
    EXPECT_EQ(filtered(label + samples::cpu_first + "\n" + label + samples::cpu_second + "\n"), "") << label;
  }
}

TEST(LogFilter, KeepsNearMisses) {
  expect_unchanged(samples::factory_text + "\n");
  expect_unchanged("F a.cc:1] " + samples::factory_text + "\n");
  expect_unchanged("E a.cc:1] Unable to register cuDNN factory: out of memory\n");
  expect_unchanged(
      "W a.cc:1] Could not load dynamic library 'libcudnn.so.8'; dlerror: libcudnn.so.8: cannot open shared "
      "object file: No such file or directory\n");
  expect_unchanged(samples::cpu_second + "\n");
  expect_unchanged(samples::factory);
  EXPECT_EQ(filtered(samples::cpu_first + "\nKilled\n" + samples::cpu_second + "\n"),
            "Killed\n" + samples::cpu_second + "\n");
}

TEST(LogFilter, HoldsNothingBackAndSoKeepsAMessageThatComesInPieces) {
  Writer writer;
  EXPECT_EQ(writer.write(samples::factory.substr(0, 99)), samples::factory.substr(0, 99));
  EXPECT_EQ(writer.write(samples::factory.substr(99) + "\n"), samples::factory.substr(99) + "\n");
}

TEST(LogFilter, DropsAContinuationLineThatComesInTheNextWriteAndNoLater) {
  Writer writer;
  EXPECT_EQ(writer.write(samples::cpu_first + "\n"), "");
  EXPECT_EQ(writer.write(samples::cpu_second + "\n"), "");
  EXPECT_EQ(writer.write(samples::cpu_first + "\n>>> "), ">>> ");
  EXPECT_EQ(writer.write(samples::cpu_second + "\n"), samples::cpu_second + "\n");
}

TEST(LogFilter, FindsNoiseAtTheEndOfALongLine) {
  const std::string line(100000, 'x');
  EXPECT_EQ(filtered(line + samples::factory + "\n"), line + "\n");
}

TEST(LogFilter, CanStopAtTheFirstLineThatItKeeps) {
  EXPECT_EQ(Writer().write(samples::noise + "one\n" + samples::noise, false), "one\n" + samples::noise);
}

TEST(LogFilter, ItsQuickTestPassesEveryNoticeThatIsWrittenAlone) {
  const std::string rules = filter_rules(built_in_notices());
  const LogFilter filter(rules);
  for (const Notice& notice : built_in_notices()) {
    const std::string line =
        (notice.bare ? "" : samples::dated + "I a/b.cc:1] ") + samples::example_of(notice.text) + "\n";
    EXPECT_TRUE(filter.may_start_with_noise(line) && filter.may_start_with_noise("[rank0]: " + line)) << line;
  }
  EXPECT_FALSE(filter.may_start_with_noise("I a/b.cc:1] Saved a checkpoint\n"));
}

TEST(LogFilter, KeepsTheRestOfAWriteThatHasTooManyParts) {
  std::string input;
  for (int i = 0; i < 40; ++i) input += "kept\n" + samples::factory + "\n";
  const std::string output = filtered(input);
  EXPECT_EQ(replace_all(output, samples::factory + "\n", ""), replace_all(input, samples::factory + "\n", ""));
  EXPECT_TRUE(output.starts_with("kept\nkept\n"));
}

TEST(LogFilter, DropsAnExpectedLineWithItsSourceLocations) {
  const std::string trace = "=== Source Location Trace: === \nxla/cuda_status.cc:50\n";
  EXPECT_EQ(Writer({"no device"}).write("E no device\n" + trace + "\n\nother\n" + trace), "\nother\n" + trace);
}

TEST(LogFilter, KeepsALineWhoseHeaderHoldsACarriageReturn) {
  const std::string input = "E external/a\rb/cuda_dnn.cc:9261] " + samples::factory_text + "\n";
  EXPECT_EQ(filtered(input), input);
}

TEST(LogFilter, PassesArbitraryBytes) {
  std::mt19937 random(2);
  std::string input;
  for (int i = 0; i < 300000; ++i) input += static_cast<char>(random());
  EXPECT_EQ(filtered(input), input);
}

}  // namespace
}  // namespace gpuprep
