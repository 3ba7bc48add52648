#pragma once

#include <map>

#include "model/machine.h"
#include "sharing/ledger.h"
#include "sharing/processes.h"

namespace gpuprep {

/// Who holds or waits. The process's age is that of the reservation or the wait.
struct Holder {
  ProcessFacts process;
  std::optional<uint64_t> bytes;  ///< Of each GPU; none for all of it.
};

struct Waiter : Holder {
  size_t count = 0;
  std::vector<Uuid> among;
  bool stalled = false;
};

/// Everyone who uses, holds or waits for a host's GPUs.
struct Holders {
  std::map<int, ProcessFacts> processes;  ///< Those that the driver lists.
  std::map<Uuid, std::vector<Holder>> holders;
  std::vector<Waiter> waiters;         ///< The first to be served comes first.
  std::optional<std::string> failure;  ///< Why the holders and waiters are unknown.
  bool isolated = false;               ///< This is a container that may not see the host's holders and waiters.
};

/// Takes no lock. What is nested in a reservation is left out.
Holders observe_holders(const Machine& host);

/// A live process that has a slot; nothing if the slot is free. Its pid is unknown where this user can find none, and
/// so is its user if it is also in another user namespace.
std::optional<ProcessFacts> observe_member(Ledger& ledger, LedgerSlot slot);

}  // namespace gpuprep
