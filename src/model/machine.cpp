#include "model/machine.h"

namespace gpuprep {

const Gpu* Machine::gpu_of(const CudaDevice& device) const {
  for (const Gpu& gpu : gpus) {
    if (!device.uuid.text.empty() && gpu.uuid == device.uuid) return &gpu;
  }
  for (const Gpu& gpu : gpus) {
    if (!device.pci_bus_id.empty() && gpu.pci_bus_id == device.pci_bus_id) return &gpu;
    for (const MigInstance& instance : gpu.mig_instances) {
      if (instance.uuid == device.uuid) return &gpu;
    }
  }
  return nullptr;
}

std::optional<CudaOrdinal> Machine::ordinal_of(const Uuid& uuid) const {
  for (const CudaDevice& device : cuda.devices) {
    if (device.uuid == uuid) return device.ordinal;
  }
  return std::nullopt;
}

}  // namespace gpuprep
