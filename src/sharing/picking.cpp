#include "sharing/picking.h"

#include <numeric>
#include <tuple>

namespace gpuprep {
namespace {

/// Memory that no listed process accounts for counts only above this: older drivers report what they set aside as used.
constexpr uint64_t driver_allowance_bytes = gibibyte;

/// The processor's own graphics are a worse choice than the card that draws the display.
int penalty(const PickCandidate& candidate) {
  if (candidate.gpu == nullptr) return 0;
  return candidate.gpu->is_integrated() ? 2 : int{candidate.gpu->drives_display == true};
}

bool unlike_cards(const PickCandidate& a, const PickCandidate& b) {
  return a.device.name != b.device.name || a.device.memory_total_bytes != b.device.memory_total_bytes;
}

int card_distance(const PickCandidate& a, const PickCandidate& b) {
  constexpr int across_sockets = 50;
  if (a.device.index == b.device.index) return 0;
  if (a.gpu == nullptr) return across_sockets;
  for (const GpuDistance& distance : a.gpu->distances) {
    if (distance.index == b.device.index) return distance.level;
  }
  return across_sockets;
}

/// Lower is better. Shares are packed together, which keeps whole GPUs free for those who need them.
using PickCost = std::tuple<int, int, int, int64_t, size_t>;

PickCost cost_beside(const std::vector<PickCandidate>& candidates, size_t seed, size_t place) {
  const PickCandidate& candidate = candidates[place];
  const auto fullness = static_cast<int64_t>(candidate.holdings.empty() ? 0 : candidate.taken_bytes() / mebibyte);
  return {penalty(candidate), unlike_cards(candidates[seed], candidate), card_distance(candidates[seed], candidate),
          -fullness, place};
}

PickCost add_costs(const PickCost& a, const PickCost& b) {
  return {get<0>(a) + get<0>(b), get<1>(a) + get<1>(b), get<2>(a) + get<2>(b), get<3>(a) + get<3>(b),
          get<4>(a) + get<4>(b)};
}

}  // namespace

DeviceUse use_of(const Gpu& gpu, const Uuid& uuid, int own_pid) {
  const MigInstance* instance = nullptr;
  for (const MigInstance& part : gpu.mig_instances) instance = part.uuid == uuid ? &part : instance;
  const auto used_bytes = instance != nullptr ? instance->memory_used_bytes : gpu.memory_used_bytes;
  DeviceUse use;
  use.known = used_bytes || gpu.processes;
  uint64_t listed_bytes = 0;
  bool unsized_compute = false;
  bool unsized_harmless = false;
  for (const GpuProcess& process : gpu.processes.value_or(std::vector<GpuProcess>())) {
    if (instance != nullptr && process.gpu_instance != instance->gpu_instance) continue;
    const bool counts = !process.graphics && process.pid != own_pid;
    listed_bytes += process.memory_bytes.value_or(0);
    if (!process.memory_bytes) (counts ? unsized_compute : unsized_harmless) = true;
    if (!counts) continue;
    use.processes.push_back(process);
    use.bytes += process.memory_bytes.value_or(0);
  }
  // In a container the driver lists only that container's processes, and under WSL none, not even the desktop's.
  const uint64_t unlisted_bytes = used_bytes.value_or(0) - std::min(used_bytes.value_or(0), listed_bytes);
  const bool desktop = unsized_harmless || (gpu.drives_display == true &&
                                            (!gpu.processes || !traits_of(gpu.vendor()).lists_graphics_processes));
  const uint64_t allowance_bytes = instance != nullptr ? idle_limit_bytes
                                   : desktop ? std::max(driver_allowance_bytes, gpu.memory_total_bytes.value_or(0) / 4)
                                             : driver_allowance_bytes;
  if (unsized_compute || unlisted_bytes > allowance_bytes) use.bytes += unlisted_bytes;
  use.busy = use.bytes >= idle_limit_bytes || unsized_compute ||
             (gpu.compute_mode == ComputeMode::exclusive && !use.processes.empty() && !gpu.is_open_to_caller());
  return use;
}

uint64_t PickCandidate::taken_bytes() const {
  uint64_t taken = 0;
  uint64_t others = use.bytes;
  for (const Holding& holding : holdings) {
    taken += std::max(holding.bytes.value_or(capacity_bytes), holding.used_bytes);
    others -= std::min(others, holding.used_bytes);
  }
  return taken + (others < idle_limit_bytes ? 0 : others);
}

bool PickCandidate::has_room() const {
  if (queued_for || failed) return false;
  if (!claim_bytes) return holdings.empty() && !use.busy;
  return taken_bytes() + *claim_bytes <= capacity_bytes;
}

std::vector<size_t> pick_devices(const std::vector<PickCandidate>& candidates, size_t count) {
  std::vector<size_t> open;
  for (size_t place = 0; place < candidates.size(); ++place) {
    if (candidates[place].has_room()) open.push_back(place);
  }
  if (open.size() <= count) return open.size() == count ? open : std::vector<size_t>();
  // PCI is a tree, so the closest set is some card with its nearest neighbours.
  std::optional<PickCost> least;
  std::vector<size_t> best;
  for (const size_t seed : open) {
    std::vector<PickCost> costs{cost_beside(candidates, seed, seed)};
    for (size_t i = 0; count > 1 && i < open.size(); ++i) {
      if (open[i] != seed) costs.push_back(cost_beside(candidates, seed, open[i]));
    }
    std::nth_element(costs.begin(), costs.begin() + static_cast<std::ptrdiff_t>(count - 1), costs.end());
    costs.resize(count);
    const PickCost total = std::accumulate(costs.begin(), costs.end(), PickCost(), add_costs);
    if (least && *least <= total) continue;
    least = total;
    best.clear();
    for (const PickCost& cost : costs) best.push_back(get<4>(cost));
  }
  std::sort(best.begin(), best.end());
  return best;
}

}  // namespace gpuprep
