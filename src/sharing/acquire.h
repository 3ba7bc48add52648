#pragma once

#include <functional>

#include "sharing/ledger.h"
#include "sharing/picking.h"

namespace gpuprep {

/// What keeps a request waiting. Trying again is useless until one of these goes away or `until` has come.
struct Blockers {
  std::vector<LedgerTicket> tickets;
  std::vector<LedgerClaim> claims;
  Clock::time_point until = Clock::time_point::max();
  bool final = true;  ///< No earlier request is about to leave the queue.
};

/// Sleeps while the blockers remain, and keeps the request's heartbeat going. It calls `interrupted` after a signal,
/// and every `period` if there is one. Returns true if `interrupted` ended the sleep.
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
  /// Reads the queue, the claims and the driver, and returns the devices that could be taken now: `count` of them, or
  /// none.
  GivenDevices find_available();
  /// Claims the devices that `find_available` returned. Returns false, and claims nothing, if another request claimed
  /// them at the same time.
  bool take();
  /// Chooses the least claimed devices as if they had room, and claims them if asked to.
  GivenDevices choose_least_loaded(bool claim);

  /// Returns whether the last `find_available` failed for certain, with no earlier request about to leave the queue.
  bool blocked() const { return !queue_.undecided; }
  bool at_front() const { return queue_.count == 0; }
  /// Returns what made the last `find_available` fail.
  Blockers blockers();
  /// Describes for the user why the request cannot be met.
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
  std::vector<LedgerKey> keys_;                 ///< There is one for each device of the pool.
  std::vector<std::vector<LedgerSlot>> slots_;  ///< These are the slots that hold each device.
  bool enqueued_ = false;
  QueueAhead queue_;
  std::vector<LedgerClaim> claims_;  ///< These are the others' claims on the pool.
  std::vector<Gpu> gpus_;
  Clock::time_point surveyed_ = Clock::now();
  Milliseconds survey_gap_{0};
  std::vector<size_t> chosen_;
};

}  // namespace gpuprep
