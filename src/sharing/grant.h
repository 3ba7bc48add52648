#pragma once

#include "fs/filesystem.h"
#include "model/gpu_stack.h"
#include "model/plan.h"

namespace gpuprep {

using GivenDevices = std::vector<GivenDevice>;

/// What the runtime shows, in its order, with the memory shares that an outer gpuprep gave.
GivenDevices shown_devices(const GpuStack& stack, const Environment& environment);

/// Whether a device is on a card that is lost or needs a reset.
bool has_failed(const GivenDevice& device, const GpuStack& stack);

/// Whether this is a Slurm job that was granted none of the GPUs that Slurm manages on this node. Its mask is then
/// unset, which does not mean "all".
bool slurm_granted_none(const Environment& environment, const Filesystem& files);

/// What may be chosen from: what is shown or hidden only by `shows_one_instance`, among the GPUs that Slurm names, if
/// it names any. Devices that have failed are left out.
GivenDevices granted_devices(const GpuStack& stack, const Environment& environment);

/// The devices that the entries of `--devices` name, in their order. A card in MIG mode stands for its instances.
Result<GivenDevices> named_devices(const Strings& entries, const GivenDevices& granted, const GpuStack& stack);

/// As `list` numbers it: "2", or "2:0" for a card's first MIG instance.
std::string device_label(const GivenDevice& device, const GpuStack& stack);
/// "GPU 1", "GPUs 0, 2 and 3", "no GPU".
std::string device_labels(const GivenDevices& devices, const GpuStack& stack);

/// The variable that passes the devices' shares on, if they have any.
VariableChanges share_changes(const GivenDevices& devices);

}  // namespace gpuprep
