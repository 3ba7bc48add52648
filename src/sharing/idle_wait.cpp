#include "sharing/idle_wait.h"

#include <poll.h>

namespace gpuprep {
namespace {

/// Only the first in line for a GPU polls the claims. Those come early among the locks, so it costs little.
constexpr Milliseconds claim_poll_period{12};
/// A waiter that offers no socket is polled this many times a beat.
constexpr int ticket_polls_per_beat = 50;

/// When to check the blockers again; nothing if one has gone.
std::optional<Clock::time_point> next_check(Ledger& ledger, const Blockers& blockers, bool watched) {
  Clock::time_point next = std::min(blockers.until, ledger.beat(blockers.final));
  for (const LedgerTicket ticket : blockers.tickets) {
    const auto stalls = ledger.alive_until(ticket);
    if (!stalls) return std::nullopt;
    next = std::min(next, *stalls);
  }
  for (const LedgerClaim& claim : blockers.claims) {
    if (!ledger.stands(claim)) return std::nullopt;
  }
  if (!blockers.claims.empty()) next = std::min(next, Clock::now() + claim_poll_period);
  return watched ? next : std::min(next, Clock::now() + ledger.beat_period() / ticket_polls_per_beat);
}

}  // namespace

bool sleep_while_blocked(Ledger& ledger, const Blockers& blockers, const std::function<bool()>& interrupted,
                         std::optional<Milliseconds> period) {
  std::vector<Descriptor> sockets;
  std::vector<pollfd> sources;
  for (const LedgerTicket ticket : blockers.tickets) {
    if (Descriptor socket = ledger.watch(ticket))
      sources.push_back({sockets.emplace_back(std::move(socket)).get(), 0, 0});
  }
  while (Clock::now() < blockers.until) {
    const auto next = next_check(ledger, blockers, sockets.size() == blockers.tickets.size());
    if (!next) break;
    do {
      const auto left = std::max(std::chrono::ceil<Milliseconds>(*next - Clock::now()), Milliseconds(1));
      const int hung_up =
          poll(sources.data(), sources.size(), static_cast<int>(std::min(left, period.value_or(left)).count()));
      if (interrupted()) return true;
      if (hung_up > 0) return false;
    } while (Clock::now() < *next);
  }
  return interrupted();
}

}  // namespace gpuprep
