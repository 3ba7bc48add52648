#pragma once

#include <functional>

#include "sharing/ledger.h"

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

}  // namespace gpuprep
