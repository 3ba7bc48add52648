#pragma once

#include <functional>

#include "sharing/ledger.h"
#include "sharing/picking.h"

namespace gpuprep {

/// What keeps a request waiting. Another look is of no use while all of it stands, and `until` has not come.
struct Blockers {
  std::vector<LedgerTicket> tickets;
  std::vector<LedgerClaim> claims;
  Clock::time_point until = Clock::time_point::max();
  bool final = true;  ///< No earlier request is about to leave the queue.
};

/// Sleeps, and keeps the request's beat, for as long as the blockers stand. `interrupted` is asked after a signal, and
/// every `period` if there is one. Returns whether it ended the sleep.
bool sleep_while_blocked(Ledger& ledger, const Blockers& blockers, const std::function<bool()>& interrupted,
                         std::optional<Milliseconds> period);

/// One request's attempts to take `count` of a pool of devices, all or nothing.
class Acquisition {
 public:
  /// Asks the driver who uses the GPUs now. If the answer has no GPU, the previous answer is kept.
  using Survey = std::function<std::vector<Gpu>()>;

  /// `scope` is the token of the reservation that this one is nested in; other processes' use is then ignored.
  /// `ledger` and `stack` must outlive this object.
  Acquisition(Ledger& ledger, const GpuStack& stack, std::vector<PickCandidate> pool, size_t count, std::string scope,
              Survey survey);

  Result<void> enqueue();
  /// Looks at the queue, the claims and the driver, and returns what could be taken now: `count` devices, or none.
  GivenDevices find_available();
  /// Claims what the last look found. False, with nothing claimed, if another request claimed it at the same time.
  bool take();
  /// Chooses the least claimed devices as if they had room, and claims them if asked to.
  GivenDevices choose_least_loaded(bool claim);

  /// Whether the last look's failure is final for now, with no earlier request about to leave the queue.
  bool blocked() const { return !queue_.undecided; }
  bool at_front() const { return queue_.count == 0; }
  /// What made the last look fail.
  Blockers blockers();
  /// What stands in the way, for the user.
  std::string obstacles();

 private:
  void read_claims();
  void apply_use();
  void attribute_use(PickCandidate& candidate, const std::vector<LedgerSlot>& slots);
  size_t count_not_queued_for() const;
  size_t count_unclaimed() const;
  GivenDevices chosen_devices() const;
  std::string obstacle(size_t place);

  Ledger& ledger_;
  const GpuStack& stack_;
  std::vector<PickCandidate> pool_;
  size_t count_;
  std::string scope_;
  Survey survey_;
  std::vector<LedgerKey> keys_;                 ///< Of the pool.
  std::vector<std::vector<LedgerSlot>> slots_;  ///< Of the pool's holdings.
  bool enqueued_ = false;
  QueueAhead queue_;
  std::vector<LedgerClaim> claims_;  ///< On the pool.
  std::vector<Gpu> gpus_;
  Clock::time_point surveyed_ = Clock::now();
  Milliseconds survey_gap_{0};
  std::vector<size_t> chosen_;
};

}  // namespace gpuprep
