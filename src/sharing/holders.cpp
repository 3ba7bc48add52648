#include "sharing/holders.h"

#include "sharing/containers.h"

namespace gpuprep {
namespace {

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
  auto pid = ledger.named_process(slot);
  // A child may have outlived the process that reserved, or that process may have another pid in its container.
  if (!pid) pid = oldest_process(ledger.processes_holding(slot));
  ProcessFacts facts = pid ? observe_process(*pid) : ProcessFacts();
  if (!member->other_user_namespace) {
    facts.uid = member->uid;
    facts.user = user_name(member->uid);
  }
  facts.age = member->age;
  facts.other_pid_namespace = member->other_pid_namespace;
  return facts;
}

Holders observe_holders(const Machine& host) {
  Holders found;
  for (const Gpu& gpu : host.all_gpus()) {
    for (const GpuProcess& process : gpu.processes.value_or(std::vector<GpuProcess>())) {
      if (!found.processes.contains(process.pid)) found.processes[process.pid] = observe_process(process.pid);
    }
  }
  auto opened = open_host_ledger(host);
  if (opened) add_holders_and_waiters(opened->ledger, host, found);
  if (const auto healthy = opened ? opened->ledger.health() : failure_of(opened); !healthy) {
    return {std::move(found.processes), {}, {}, healthy.error().message};
  }
  found.isolated = opened->isolated;
  return found;
}

}  // namespace gpuprep
