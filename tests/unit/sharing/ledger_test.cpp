#include "sharing/ledger.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sharing/acquire.h"

namespace gpuprep {
namespace {

using testing::ElementsAre;

class LedgerTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(directory_.data()), nullptr); }
  void TearDown() override { EXPECT_EQ(rmdir(directory_.c_str()), 0) << "the ledger made a file"; }

  Ledger open() const { return std::move(Ledger::open(directory_).value()); }
  ByteLocks locks() const { return std::move(ByteLocks::open(directory_).value()); }
  Lease hold(std::string* token = nullptr) const {
    Ledger ledger = open();
    EXPECT_TRUE(ledger.enqueue({key_}, 1, {}));
    ledger.claim(key_, {});
    const std::string made = ledger.commit();
    if (token != nullptr) *token = made;
    return ledger.into_lease();
  }
  Acquisition acquisition(Ledger& ledger) const {
    PickCandidate candidate;
    candidate.device.uuid = uuid_;
    return {ledger, stack_, {candidate}, 1, "", [] { return std::vector<Gpu>(); }};
  }

  std::string directory_ = testing::TempDir() + "ledger-XXXXXX";
  const Uuid uuid_{"GPU-one"};
  const LedgerKey key_ = ledger_key(uuid_);
  const GpuStack stack_{};
};

TEST_F(LedgerTest, NeighbouringMarksStayApart) {
  ByteLocks writer = locks();
  for (const uint64_t number : {uint64_t{6}, uint64_t{5}, uint64_t{7}, ByteLocks::end - 1}) writer.add(number);
  writer.remove(6, 7);
  EXPECT_THAT(locks().all(0, ByteLocks::end), ElementsAre(5, 7, ByteLocks::end - 1));
  EXPECT_THAT(writer.all(0, ByteLocks::end), ElementsAre());
  EXPECT_TRUE(writer.health());
}

TEST_F(LedgerTest, OfTwoWhoSawAFreeGpuOnlyOneTakesIt) {
  Ledger first_ledger = open();
  Ledger second_ledger = open();
  Acquisition first = acquisition(first_ledger);
  Acquisition second = acquisition(second_ledger);
  // Both look before either has a ticket, so the queue cannot keep them apart.
  ASSERT_EQ(first.find_available().size() + second.find_available().size(), 2U);
  ASSERT_TRUE(first.enqueue() && second.enqueue());
  EXPECT_TRUE(second.take());
  EXPECT_FALSE(first.take());
  EXPECT_EQ(open().claims().size(), 1U);
}

TEST_F(LedgerTest, ALaterRequestDefersUntilAnEarlierOneHasDecided) {
  Ledger early = open();
  ASSERT_TRUE(early.enqueue({key_}, 1, {}));
  usleep(200);  // One tick of the tickets' clock.
  Ledger ledger = open();
  Acquisition late = acquisition(ledger);
  ASSERT_TRUE(late.enqueue());
  EXPECT_TRUE(late.find_available().empty());
  EXPECT_FALSE(late.blocked());
  early.beat(true);
  EXPECT_TRUE(late.find_available().empty());
  EXPECT_TRUE(late.blocked());
  early.into_lease().release();
  EXPECT_EQ(late.find_available().size(), 1U);
}

TEST_F(LedgerTest, ReleaseFreesEvenWhileACopyIsOpen) {
  Lease lease = hold();
  const Descriptor copy(dup(lease.descriptors().front()));
  lease.release();
  EXPECT_THAT(locks().all(0, ByteLocks::end), ElementsAre());
}

TEST_F(LedgerTest, AForkedChildCannotReleaseItsParentsLease) {
  Lease lease = hold();
  const pid_t child = fork();
  if (child == 0) {
    lease.release();
    _exit(0);
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  EXPECT_EQ(open().claims().size(), 1U);
}

TEST_F(LedgerTest, NestedWorkKeepsItsParentsReservation) {
  std::string token;
  Lease parent = hold(&token);
  Ledger child = open();
  EXPECT_FALSE(child.co_hold(token + "0"));
  ASSERT_TRUE(child.co_hold(token));
  EXPECT_EQ(open().claims().size(), 1U);
  parent.release();
  EXPECT_EQ(open().claims().size(), 1U);
  child.into_lease().release();
  EXPECT_FALSE(open().co_hold(token));
}

TEST_F(LedgerTest, AMissingDirectoryIsNamed) {
  EXPECT_THAT(Ledger::open(directory_ + "/none").error().message, testing::HasSubstr("/none: No such file"));
}

}  // namespace
}  // namespace gpuprep
