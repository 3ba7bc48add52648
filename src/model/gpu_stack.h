#pragma once

#include "model/machine.h"

namespace gpuprep {

/// One vendor's cards on a host, and the devices that the vendor's runtime (CUDA or HIP) shows. A program uses only one
/// vendor's cards, so the code that chooses and reserves GPUs works on this and not on the whole `Machine`.
struct GpuStack {
  Vendor vendor{};
  std::vector<Gpu> gpus;               ///< Every card, whatever the masks say.
  std::vector<GpuIndex> lost_gpus;     ///< Cards that the driver can no longer reach. They are not in `gpus`.
  std::vector<RuntimeDevice> devices;  ///< What the runtime shows under the current masks, in its order.
  int first_number = 0;                ///< The number in `gpuprep list` of the card that a scheduler calls GPU 0.
  bool can_survey = false;             ///< The driver can be asked who uses the cards now.
  /// Set if the driver shows this process one MIG instance and hides every other device. The text names the drivers
  /// that do so, as the subject of a message: "drivers before 570".
  std::optional<std::string> single_instance_drivers;

  bool shows_one_instance() const { return single_instance_drivers.has_value(); }

  /// Returns the card with this number, or null.
  const Gpu* card(GpuIndex index) const;
  /// Returns the card that is this device or holds it as a MIG instance, or null.
  const Gpu* card_of(const RuntimeDevice& device) const;
  /// Returns whether the device is on a card that is lost or needs a reset. The driver may not give the UUID of such a
  /// card, so a device that matches no card is assumed to be on it.
  bool has_failed(const RuntimeDevice& device) const;
  /// Returns whether the runtime shows some devices, and all of them have failed.
  bool shows_only_failed() const;
};

}  // namespace gpuprep
