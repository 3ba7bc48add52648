#include "sharing/ranks.h"

#include <numeric>

#include "base/units.h"

namespace gpuprep {
namespace {

/// Linux's MAX_ARG_STRLEN, less the name: `execve` refuses a longer variable.
constexpr size_t tf_config_limit_bytes = 131000;

/// Below the ports that Linux gives to outgoing connections.
int default_first_port(const SlurmStep& step) {
  return 12000 + static_cast<int>((uint64_t{step.job} * 7 + step.step) % 256) * 64;
}

/// Such a name needs no quoting in JSON.
bool is_host_name(std::string_view name) {
  return lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
}

}  // namespace

GivenDevices devices_for_rank(const GivenDevices& devices, const LocalRank& rank) {
  if (devices.empty()) return {};
  const auto index = static_cast<size_t>(rank.index);
  const auto ranks = static_cast<size_t>(rank.count.value_or(0));
  if (rank.count && ranks <= devices.size()) {
    const auto length = static_cast<std::ptrdiff_t>(devices.size() / ranks);
    const auto first = devices.begin() + rank.index * length;
    return {first, first + length};
  }
  GivenDevice device = devices[index % devices.size()];
  const auto whole_bytes = device.share_bytes ? device.share_bytes : device.memory_total_bytes;
  if (rank.count && whole_bytes) {
    const size_t sharers = (ranks + devices.size() - 1) / devices.size();
    device.share_bytes = std::max<uint64_t>(1, *whole_bytes * 9 / (10 * sharers) / mebibyte) * mebibyte;
  }
  return {device};
}

Result<VariableChange> tf_config_change(const SlurmStep& step, std::optional<int> first_port) {
  const int first = first_port.value_or(default_first_port(step));
  const int64_t total = std::accumulate(step.tasks.begin(), step.tasks.end(), int64_t{0});
  if (first + total > 65536) return fail("{} workers need more ports than there are from {}", total, first);
  Strings workers;
  size_t own = 0;
  for (size_t node = 0; node < step.hosts.size(); ++node) {
    if (!is_host_name(step.hosts[node])) return fail("`{}` is not a host's name", step.hosts[node]);
    if (node == step.node) own = workers.size() + static_cast<size_t>(step.local_index);
    for (int task = 0; task < step.tasks[node]; ++task) {
      workers.push_back(formatted("\"{}:{}\"", step.hosts[node], static_cast<size_t>(first) + workers.size()));
    }
  }
  const std::string text =
      formatted(R"({{"cluster":{{"worker":[{}]}},"task":{{"type":"worker","index":{}}}}})", join(workers, ","), own);
  if (text.size() > tf_config_limit_bytes) return fail("{} workers are more than one variable can hold", total);
  return VariableChange{"TF_CONFIG", text, formatted("worker {} of the {} in this Slurm step", own, total)};
}

}  // namespace gpuprep
