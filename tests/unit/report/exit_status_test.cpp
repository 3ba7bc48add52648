#include "report/exit_status.h"

#include <gtest/gtest.h>

namespace gpuprep {
namespace {

class ExitStatus : public testing::Test {
 protected:
  static int status_under(const ExitPolicy& policy, Findings findings) { return apply_exit_policy(policy, findings); }

  const ExitPolicy strict_{.fail_on = Severity::warning};
  const Finding error_{FindingId::library_missing, Severity::error};
  const Finding warning_{FindingId::device_order, Severity::warning};
  const Finding info_{FindingId::mig, Severity::info};
  const Finding unchecked_{FindingId::not_checked, Severity::warning};
};

TEST_F(ExitStatus, ByDefaultOnlyAnErrorFails) {
  EXPECT_EQ(status_under({}, {}), 0);
  EXPECT_EQ(status_under({}, {warning_, info_}), 0);
  EXPECT_EQ(status_under({}, {warning_, unchecked_}), 3);
  EXPECT_EQ(status_under({}, {unchecked_, error_}), 1);
}

TEST_F(ExitStatus, AWarningFailsOnRequest) {
  EXPECT_EQ(status_under(strict_, {info_}), 0);
  EXPECT_EQ(status_under(strict_, {error_}), 1);
  EXPECT_EQ(status_under(strict_, {unchecked_, warning_}), 1);
}

TEST_F(ExitStatus, CouldNotTellDependsOnTheSeverity) {
  for (const FindingId id : {FindingId::not_checked, FindingId::interpreter_unusable, FindingId::no_framework}) {
    EXPECT_EQ(status_under(strict_, {{id, Severity::info}}), 0);
    EXPECT_EQ(status_under(strict_, {{id, Severity::warning}}), 3);
    EXPECT_EQ(status_under(strict_, {{id, Severity::error}}), 1);
  }
}

TEST_F(ExitStatus, AnIgnoredFindingIsMarkedAndLeavesTheStatusToTheOthers) {
  Findings findings{error_, unchecked_, error_};
  EXPECT_EQ(apply_exit_policy({{error_.id}}, findings), 3);
  EXPECT_TRUE(findings[0].ignored && !findings[1].ignored && findings[2].ignored);
  EXPECT_EQ(status_under({{error_.id, unchecked_.id}}, {error_, unchecked_}), 0);
  EXPECT_EQ(status_under({{warning_.id}, Severity::warning}, {warning_}), 0);
}

}  // namespace
}  // namespace gpuprep
