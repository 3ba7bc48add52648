#include "logs/filter.h"

#include <gtest/gtest.h>

#include <random>

#include "base/format.h"
#include "logs/samples.h"
#include "logs/transcript.h"

namespace gpuprep {
namespace {

const Notices& built_in_notices() {
  static const Notices notices = read_notices(KnowledgeFiles()).value();
  return notices;
}

std::string filtered(std::string_view input, size_t chunk_bytes = std::string::npos) {
  LogFilter filter(built_in_notices());
  std::string output;
  for (size_t at = 0; at < input.size(); at += std::min(chunk_bytes, input.size())) {
    output += filter.feed(input.substr(at, chunk_bytes));
  }
  return output.append(filter.flush());
}

void expect_unchanged(const std::string& input) { EXPECT_EQ(filtered(input), input); }

TEST(LogFilter, DropsNoiseWithItsContinuationLinesAndCountsIt) {
  LogFilter filter(built_in_notices());
  EXPECT_EQ(filter.feed("one\n" + samples::noise + samples::no_libraries + samples::factory + "\r\ntwo\n"),
            "one\n" + samples::no_libraries + "two\n");
  EXPECT_EQ(filter.dropped(), (Dropped{{FindingId::noise_duplicate_registration, 2},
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

TEST(LogFilter, HoldsAPromptUntilFlushedButNotAProgressBar) {
  LogFilter filter(built_in_notices());
  EXPECT_EQ(filter.feed(">>> "), "");
  EXPECT_EQ(filter.flush(), ">>> ");
  EXPECT_EQ(filter.feed("\r1%\r2%"), "\r1%\r");
  EXPECT_EQ(filter.held_bytes(), 2U);
}

TEST(LogFilter, HoldsOnlyTheEndOfALongLine) {
  LogFilter filter(built_in_notices());
  const std::string line(100000, 'x');
  EXPECT_EQ(filter.feed(line).size(), line.size() - LogFilter::line_limit_bytes);
  EXPECT_EQ(filter.feed(samples::factory + "\n"), line.substr(0, LogFilter::line_limit_bytes) + "\n");
}

TEST(LogFilter, GivesTheSameHoweverTheStreamIsCut) {
  const Strings parts{samples::noise,
                      samples::no_libraries,
                      samples::factory,
                      samples::cpu_first + "\n",
                      "\r",
                      "\n",
                      "\r\n",
                      "[rank1]: ",
                      "] ",
                      std::string(3000, 'y'),
                      "7"};
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::string input;
    for (int i = 0; i < 12; ++i) input += parts[random() % parts.size()];
    const std::string whole = filtered(input);
    for (const size_t chunk_bytes : {7U, 100U, 4096U}) ASSERT_EQ(filtered(input, chunk_bytes), whole) << round;
  }
}

TEST(LogFilter, KeepsALineWhoseHeaderHoldsACarriageReturn) {
  const std::string input = "E external/a\rb/cuda_dnn.cc:9261] " + samples::factory_text + "\n";
  EXPECT_EQ(filtered(input), input);
  EXPECT_EQ(filtered(input, 7), input);
}

TEST(LogFilter, PassesArbitraryBytes) {
  std::mt19937 random(2);
  std::string input;
  for (int i = 0; i < 300000; ++i) input += static_cast<char>(random());
  EXPECT_EQ(filtered(input, 5000), input);
}

TEST(Transcript, KeepsTheStartAndTheEndInBoundedMemory) {
  Transcript transcript;
  transcript.add("first");
  EXPECT_EQ(transcript.text(), "first");
  for (int i = 0; i < 500; ++i) transcript.add(std::string(10000, '.'));
  transcript.add("last");
  const std::string text = transcript.text();
  EXPECT_TRUE(text.starts_with("first") && text.ends_with("last"));
  EXPECT_GE(text.size(), 2 * Transcript::part_bytes);
  EXPECT_LE(text.size(), 4 * Transcript::part_bytes);
}

}  // namespace
}  // namespace gpuprep
