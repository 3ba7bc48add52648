#pragma once

#include "fs/filesystem.h"
#include "model/gpu_stack.h"
#include "model/plan.h"

namespace gpuprep {

using GivenDevices = std::vector<GivenDevice>;

/// Returns the devices that the runtime shows, in its order, with the memory shares that an outer gpuprep gave them.
GivenDevices shown_devices(const GpuStack& stack, const Environment& environment);

/// Whether a device is on a card that is lost or needs a reset.
bool has_failed(const GivenDevice& device, const GpuStack& stack);

/// Whether this is a Slurm job that was granted none of the GPUs that Slurm manages on this node. Its mask is then
/// unset, which does not mean "all".
bool slurm_granted_none(const Environment& environment, const Filesystem& files);

/// Returns the devices that a request may choose from: the visible ones, and those that only the MIG limit of an old
/// driver hides. If Slurm names the job's GPUs, the others are left out. So are devices that have failed.
GivenDevices granted_devices(const GpuStack& stack, const Environment& environment);

/// The devices that the entries of `--devices` name, in their order. A card in MIG mode stands for its instances.
Result<GivenDevices> named_devices(const Strings& entries, const GivenDevices& granted, const GpuStack& stack);

/// Returns the device's number as `gpuprep list` prints it: "2", or "2:0" for that card's first MIG instance.
std::string device_label(const GivenDevice& device, const GpuStack& stack);
/// "GPU 1", "GPUs 0, 2 and 3", "no GPU".
std::string device_labels(const GivenDevices& devices, const GpuStack& stack);

/// Returns the variable that passes the devices' memory shares on to the program, if they have any.
VariableChanges share_changes(const GivenDevices& devices);

}  // namespace gpuprep
