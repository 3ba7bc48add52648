#include "model/gpu_stack.h"

namespace gpuprep {

const Gpu* GpuStack::card(GpuIndex index) const {
  const auto found = std::find_if(gpus.begin(), gpus.end(), [&](const Gpu& gpu) { return gpu.index == index; });
  return found == gpus.end() ? nullptr : &*found;
}

const Gpu* GpuStack::card_of(const RuntimeDevice& device) const { return card_among(gpus, device); }

bool GpuStack::has_failed(const RuntimeDevice& device) const {
  if (const Gpu* gpu = card_of(device)) return gpu->needs_reset;
  const auto failed_without_uuid = [](const Gpu& gpu) { return gpu.needs_reset && gpu.uuid.text.empty(); };
  return !lost_gpus.empty() || std::any_of(gpus.begin(), gpus.end(), failed_without_uuid);
}

bool GpuStack::shows_only_failed() const {
  const auto failed = [this](const RuntimeDevice& device) { return has_failed(device); };
  return !devices.empty() && std::all_of(devices.begin(), devices.end(), failed);
}

}  // namespace gpuprep
