#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/machine.h"
#include "sharing/ledger.h"
#include "sharing/processes.h"

namespace gpuprep {

/// Who holds or waits. The process's age is that of the reservation or the wait.
struct Party {
  ProcessFacts process;
  std::optional<uint64_t> bytes;  ///< Of each GPU; none for all of it.
};

struct WaitingParty : Party {
  size_t count = 0;
  std::vector<Uuid> among;
  bool stalled = false;
};

/// Everyone who uses, holds or waits for a host's GPUs.
struct Roster {
  std::map<int, ProcessFacts> processes;  ///< Those that the driver lists.
  std::map<Uuid, std::vector<Party>> holders;
  std::vector<WaitingParty> waiters;   ///< The first to be served comes first.
  std::optional<std::string> failure;  ///< Why the holders and waiters are unknown.
};

/// Takes no lock. What is nested in a reservation is left out.
Roster observe_roster(const Host& host);

/// The process behind a slot; nothing if it has left. A wrapper's command is given as the one that it runs.
std::optional<ProcessFacts> observe_member(Ledger& ledger, LedgerSlot slot);

}  // namespace gpuprep
