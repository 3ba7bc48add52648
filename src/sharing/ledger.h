#pragma once

#include <set>

#include "base/units.h"
#include "model/machine.h"
#include "sharing/byte_locks.h"
#include "sharing/lease.h"

namespace gpuprep {

/// A request's place in the queue.
enum class LedgerTicket : uint64_t {};
/// Identifies a GPU, either on the host or inside one reservation.
enum class LedgerKey : uint32_t {};

/// `scope` is the token of the enclosing reservation, or empty.
LedgerKey ledger_key(const Uuid& uuid, std::string_view scope = "");

struct LedgerClaim {
  LedgerKey key{};
  LedgerSlot slot{};
  std::optional<uint64_t> bytes;  ///< None for the whole GPU.
};

/// The owner of a slot.
struct LedgerMember {
  std::string token;  ///< A slot is reused, but a token never is.
  uint32_t uid = 0;
  Milliseconds age{};  ///< This is the age of the wait, or of the reservation.
  bool other_pid_namespace = false;
  bool other_user_namespace = false;  ///< Its `uid` may then be another user's here.
};

struct LedgerWaiter {
  LedgerSlot slot{};
  size_t count = 0;
  std::optional<uint64_t> bytes;
  std::vector<LedgerKey> wanted;
  bool stalled = false;  ///< It is stopped, and others pass it.
};

/// The earlier requests that could use some of the same GPUs.
struct QueueAhead {
  size_t count = 0;
  std::set<LedgerKey> wanted;
  std::vector<LedgerTicket> tickets;  ///< These are enough requests to account for `wanted`.
  bool undecided = false;             ///< One of them has yet to learn whether it must wait.
};

/// Who holds and waits for a host's GPUs: version 1 of the protocol in docs/reservations.md. An object is one request,
/// or only a reader, and what it reads leaves out its own entries. Ask `health` before acting on what was read.
class Ledger {
 public:
  static constexpr const char* host_directory = "/dev/shm";

  static Result<Ledger> open(const std::string& directory = host_directory);
  /// Keeps every entry on this file too, and reads those that others keep there. Call it before anything else.
  Result<void> mirror_on(const std::string& file) { return locks_.mirror_on(file); }
  /// Names another process as the holder of a lease, since the one that reserved is about to end.
  static void rename_holder(const Lease& lease, int pid);
  /// Fails if a lock operation has failed, or if a release with a newer protocol holds reservations here.
  Result<void> health();

  std::vector<LedgerClaim> claims();
  std::optional<LedgerMember> member(LedgerSlot slot);
  /// The process that a slot names, if it still runs in this PID namespace. A later one with its pid does not count.
  std::optional<int> named_process(LedgerSlot slot);
  /// The processes that have a slot's descriptor, as far as this user may look into them. This reads all of /proc.
  std::vector<int> processes_holding(LedgerSlot slot);
  bool is_held(const LedgerClaim& claim);
  /// Lists the waiters in the order in which they will be served. Call it only on a ledger that makes no request: if
  /// the queue is long it takes a snapshot of the locks, which all later calls then read.
  std::vector<LedgerWaiter> waiters();

  /// Holds another process's reservation too, so that it lasts as long as the work that is nested in it. Returns false
  /// if it has ended.
  bool co_hold(const std::string& token);
  /// The slot that a token was made for.
  static std::optional<LedgerSlot> slot_of(std::string_view token);

  /// Takes a slot and a place in the queue, for `count` of the `wanted` GPUs.
  Result<void> enqueue(const std::vector<LedgerKey>& wanted, size_t count, std::optional<uint64_t> bytes);
  /// Writes the heartbeat, which shows that this request is alive and whether it has found that it must wait. Returns
  /// when to call it again.
  Clock::time_point beat(bool blocked);
  /// Sets the period of the heartbeat from the request's place in the queue.
  void count_place();
  /// How long a beat lasts. It grows with the request's place in the queue.
  Milliseconds beat_period() const { return beat_period_; }
  /// Reads the earlier requests. It stops once it has counted `enough`, and they want all of this request's GPUs.
  QueueAhead ahead(size_t enough);
  /// The nearest earlier requests that together leave this one fewer than `count` GPUs. None if they are far ahead.
  std::vector<LedgerTicket> nearest_blockers(size_t count);
  /// Returns when a waiter will count as stopped unless it writes another heartbeat, or nothing if it has stopped or
  /// left.
  std::optional<Clock::time_point> alive_until(LedgerTicket ticket);
  /// Returns a socket that hangs up when the waiter leaves the queue. It is closed if the waiter offers none.
  Descriptor watch(LedgerTicket ticket) const;

  /// Claims are provisional until the caller has read the others' claims again and found room.
  void claim(LedgerKey key, std::optional<uint64_t> bytes);
  void withdraw_claims();
  /// Leaves the queue and keeps the claims. Returns the reservation's token.
  std::string commit();
  /// Moves the locks into a lease, after which this object must not be used. To cancel the request, release the lease.
  Lease into_lease() { return {locks_.take_descriptors(), slot_}; }

 private:
  struct Beat {
    bool blocked = false;
    Clock::time_point stalls;
  };

  explicit Ledger(ByteLocks locks) : locks_(std::move(locks)) {}
  bool take_slot();
  std::optional<uint64_t> field(LedgerSlot slot, uint64_t which);
  void set_field(uint64_t which, uint64_t value);
  void name_process(int pid);

  /// Returns nothing if the waiter's heartbeat is too old.
  std::optional<Beat> read_beat(LedgerSlot slot);
  /// Adds those of this request's GPUs that a waiter wants too, and says whether there is any.
  bool add_common_wants(LedgerSlot slot, std::set<LedgerKey>& wanted);
  std::string socket_name(uint64_t ticket) const;

  ByteLocks locks_;
  LedgerSlot slot_{};
  std::vector<LedgerKey> wanted_;
  uint64_t ticket_ = 0;
  Descriptor listener_;
  uint64_t beat_entry_ = 0;
  Clock::time_point last_beat_;
  Milliseconds beat_period_{};
  std::vector<uint64_t> claims_;
};

}  // namespace gpuprep
