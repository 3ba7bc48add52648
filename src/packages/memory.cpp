#include "packages/memory.h"

#include "packages/hooks/hooks.h"

namespace gpuprep {

std::optional<uint64_t> MemoryPolicy::share_bytes() const {
  std::optional<uint64_t> least;
  for (const GivenDevice& device : devices) {
    if (device.share_bytes) least = std::min(least.value_or(UINT64_MAX), *device.share_bytes);
  }
  return least;
}

std::optional<std::string> MemoryPolicy::fraction() const {
  std::optional<uint64_t> least;
  for (const GivenDevice& device : devices) {
    if (!device.share_bytes || device.memory_total_bytes.value_or(0) == 0) continue;
    // Just under, since XLA rounds the product up to 2 MiB: it takes 8194 MiB for 0.2 of 40 GiB.
    least = std::min(least.value_or(10000), (*device.share_bytes * 10000 - 1) / *device.memory_total_bytes);
  }
  if (!least) return std::nullopt;
  return formatted("{}.{:04}", *least / 10000, std::max<uint64_t>(*least, 1) % 10000);
}

MemorySettings memory_settings(const Component& component, const MemoryPolicy& policy, const Environment& environment) {
  const auto limit = hooks_of(*component.data).limit_memory;
  MemorySettings settings = limit != nullptr ? limit(component, policy, environment) : MemorySettings();
  for (const auto& [name, value] : component.data->variables.growth) {
    if (!policy.growth || environment.get(name)) continue;
    settings.changes.insert(settings.changes.begin(), {name, value, component.title + " takes GPU memory on demand"});
  }
  return settings;
}

}  // namespace gpuprep
