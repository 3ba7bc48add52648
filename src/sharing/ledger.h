#pragma once

#include <set>

#include "base/units.h"
#include "model/machine.h"
#include "sharing/byte_locks.h"
#include "sharing/lease.h"

namespace gpuprep {

/// Tells one request's entries in the ledger from another's.
enum class LedgerSlot : uint32_t {};
/// Identifies a GPU, either on the host or inside one reservation.
enum class LedgerKey : uint32_t {};

/// `scope` is the token of the enclosing reservation, or empty.
LedgerKey ledger_key(const Uuid& uuid, std::string_view scope = "");

struct LedgerClaim {
  LedgerKey key{};
  LedgerSlot slot{};
  std::optional<uint64_t> bytes;  ///< None for the whole GPU.
};

/// The process that owns a slot.
struct LedgerMember {
  std::string token;  ///< Unlike the slot, never used again.
  uint32_t uid = 0;
  std::optional<int> pid;  ///< Unknown if it is in another PID namespace.
  Milliseconds age{};      ///< Of the wait, or of the reservation.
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
  bool undecided = false;  ///< One of them has yet to learn whether it must wait.
};

/// Who holds and waits for a host's GPUs: version 1 of the protocol in docs/reservations.md. An object is one request,
/// or only a reader, and what it reads leaves out its own entries. Ask `health` before acting on what was read.
class Ledger {
 public:
  static Result<Ledger> open(const std::string& directory = "/dev/shm");
  /// Fails if a lock did, or if a release with a later protocol is at work.
  Result<void> health();

  std::vector<LedgerClaim> claims();
  std::optional<LedgerMember> member(LedgerSlot slot);
  /// The first to be served comes first.
  std::vector<LedgerWaiter> waiters();

  /// Holds another's reservation too, so that it outlasts the work nested in it. False if it has ended.
  bool co_hold(const std::string& token);
  /// The slot that a token was made for.
  static std::optional<LedgerSlot> slot_of(std::string_view token);

  /// Takes a slot and a place in the queue, for `count` of the `wanted` GPUs.
  Result<void> enqueue(const std::vector<LedgerKey>& wanted, size_t count, std::optional<uint64_t> bytes);
  /// Shows that this request is alive, and whether it has found that it must wait. Call it several times a second.
  void beat(bool blocked);
  /// Stops counting at `enough`, once all of this request's GPUs are known to be wanted.
  QueueAhead ahead(size_t enough);

  /// Claims are provisional until the caller has read the others' claims again and found room.
  void claim(LedgerKey key, std::optional<uint64_t> bytes);
  void withdraw_claims();
  /// Leaves the queue and keeps the claims. Returns the reservation's token.
  std::string settle();
  /// Ends this object's use. Release the lease to give a request up.
  Lease into_lease() { return Lease(locks_.take_descriptor()); }

 private:
  explicit Ledger(ByteLocks locks) : locks_(std::move(locks)) {}
  bool take_slot();
  std::optional<uint64_t> field(LedgerSlot slot, uint64_t which);
  void set_field(uint64_t which, uint64_t value);
  /// Whether a live waiter is blocked; nothing if it has stalled.
  std::optional<bool> read_beat(LedgerSlot slot);

  ByteLocks locks_;
  LedgerSlot slot_{};
  std::vector<LedgerKey> wanted_;
  uint64_t ticket_ = 0;
  uint64_t last_beat_ = 0;
  std::vector<uint64_t> claims_;
};

}  // namespace gpuprep
