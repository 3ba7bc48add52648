#include "sharing/holders.h"

#include "fs/real.h"

namespace gpuprep {
namespace {

Strings unwrapped_command(Strings command) {
  const auto dashes = std::find(command.begin(), command.end(), "--");
  if (dashes != command.end() && paths::name(command[0]) == "gpuprep") command.erase(command.begin(), dashes + 1);
  return command;
}

std::optional<int> oldest_process(const std::vector<int>& pids) {
  const auto older = [](int a, int b) {
    return start_ticks_of(a).value_or(UINT64_MAX) < start_ticks_of(b).value_or(UINT64_MAX);
  };
  return pids.empty() ? std::nullopt : std::optional(*std::min_element(pids.begin(), pids.end(), older));
}

void add_holders_and_waiters(Ledger& ledger, const Machine& host, Holders& found) {
  std::map<LedgerKey, Uuid> devices;
  for (const Gpu& gpu : host.all_gpus()) {
    devices[ledger_key(gpu.uuid)] = gpu.uuid;
    for (const MigInstance& instance : gpu.mig_instances) devices[ledger_key(instance.uuid)] = instance.uuid;
  }
  for (const LedgerClaim& claim : ledger.claims()) {
    const auto process = devices.contains(claim.key) ? observe_member(ledger, claim.slot) : std::nullopt;
    if (process) found.holders[devices[claim.key]].push_back({*process, claim.bytes});
  }
  for (auto& [uuid, holders] : found.holders) {
    std::sort(holders.begin(), holders.end(), [](auto& a, auto& b) { return a.process.age > b.process.age; });
  }
  for (const LedgerWaiter& waiter : ledger.waiters()) {
    std::vector<Uuid> among;
    for (const LedgerKey key : waiter.wanted) {
      if (devices.contains(key)) among.push_back(devices[key]);
    }
    const auto process = among.empty() ? std::nullopt : observe_member(ledger, waiter.slot);
    if (process) found.waiters.push_back({{*process, waiter.bytes}, waiter.count, among, waiter.stalled});
  }
}

}  // namespace

std::optional<ProcessFacts> observe_member(Ledger& ledger, LedgerSlot slot) {
  const auto member = ledger.member(slot);
  if (!member) return std::nullopt;
  ProcessFacts facts{ledger.named_process(slot), member->uid, user_name(member->uid), {}, member->age};
  // A child may have outlived the process that reserved.
  if (!facts.pid) facts.pid = oldest_process(ledger.keeping_processes(slot));
  if (facts.pid) facts.command = unwrapped_command(observe_process(*facts.pid).command);
  return facts;
}

Holders observe_holders(const Machine& host) {
  Holders found;
  for (const Gpu& gpu : host.all_gpus()) {
    for (const GpuProcess& process : gpu.processes.value_or(std::vector<GpuProcess>())) {
      if (!found.processes.contains(process.pid)) found.processes[process.pid] = observe_process(process.pid);
    }
  }
  auto ledger = Ledger::open();
  if (ledger) add_holders_and_waiters(*ledger, host, found);
  if (const auto sound = ledger ? ledger->health() : failure_of(ledger); !sound) {
    return {std::move(found.processes), {}, {}, sound.error().message};
  }
  return found;
}

}  // namespace gpuprep
