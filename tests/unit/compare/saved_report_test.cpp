#include <gtest/gtest.h>

#include "report/doctor.h"

namespace gpuprep {
namespace {

TEST(SavedReport, ANumberThatIsNoIntegerIsRefused) {
  Report report;
  report.host.name = "n1";
  report.host.cuda.probe.state = ProbeState::ready;
  report.host.gpus.emplace_back().memory_total_bytes = 12345;
  const std::string text = dump(report_json(report), false);
  EXPECT_EQ(read_saved_report(text).value().host.gpus.at(0).memory_total_bytes, 12345U);
  EXPECT_FALSE(read_saved_report(replace_all(text, "12345", "1e45")));
}

}  // namespace
}  // namespace gpuprep
