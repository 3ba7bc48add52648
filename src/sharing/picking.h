#pragma once

#include "base/units.h"
#include "sharing/grant.h"

namespace gpuprep {

/// Compute processes that together use less than this leave a GPU free. It is less than one CUDA context.
constexpr uint64_t idle_limit_bytes = 256 * mebibyte;

/// How a device is being used, whether or not it was reserved.
struct DeviceUse {
  std::vector<GpuProcess> processes;  ///< Those that compute.
  uint64_t bytes = 0;                 ///< What they use, with any that the driver does not list.
  bool known = false;                 ///< The driver said something about it.
  bool busy = false;
};

/// The use of a card, or of its MIG instance `uuid`, leaving out the process `own_pid`.
DeviceUse use_of(const Gpu& gpu, const Uuid& uuid, int own_pid = 0);

/// A reservation on a device.
struct Holding {
  std::optional<uint64_t> bytes;  ///< None for all of it.
  uint64_t used_bytes = 0;        ///< The part of the device's use that is known to be this holder's.
};

/// A device that could serve a request, as it stands now.
struct PickCandidate {
  GivenDevice device;
  const Gpu* gpu = nullptr;
  uint64_t capacity_bytes = 0;
  std::optional<uint64_t> claim_bytes;  ///< What the request needs of it; none for all.
  std::vector<Holding> holdings{};
  DeviceUse use{};
  bool queued_for = false;  ///< An earlier request could use it.
  bool failed = false;      ///< Its card has been lost, or has come to need a reset, during the wait.

  /// What is reserved, and what is used beyond that.
  uint64_t taken_bytes() const;
  bool has_room() const;
};

/// The indexes of the best `count` candidates with room, in rising order; none if there are too few. The display's GPU
/// comes last; then identical models are preferred, close ones, the fullest for a share, and the earliest.
std::vector<size_t> pick_devices(const std::vector<PickCandidate>& candidates, size_t count);

}  // namespace gpuprep
