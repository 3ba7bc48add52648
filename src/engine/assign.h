#pragma once

#include "model/plan.h"
#include "model/request.h"
#include "sharing/launcher.h"
#include "sharing/lease.h"
#include "targets/context.h"
#include "vendors/vendors.h"

namespace gpuprep {

// An error's `system_code` is EINVAL for bad usage, EBUSY when the GPUs are taken, ETIMEDOUT or EINTR when a wait ends
// without them, and ENODEV for what can never be met. Any other code is that of a failed system call.

/// Which GPUs a program gets, and the variables that say so.
struct Assignment {
  VariableChanges changes;
  std::vector<GivenDevice> devices;  ///< In the order that the program will number them.
  Vendor vendor{};                   ///< The devices are all this vendor's.
  Strings notices;                   ///< Lines for the user.
  Lease lease;
  std::optional<LocalRank> rank;  ///< This is set if the GPUs were split among ranks.
};

/// Validates the options and their combination, without probing the machine.
Result<void> check_sharing(const Sharing& sharing, Backend backend);

/// Chooses the program's GPUs: those that were granted, narrowed by `--devices` and by rank. It also sets `TF_CONFIG`
/// if asked to. With none of those options, it returns every visible device and changes no variable. Having no GPU is
/// an error only if `--devices` names one. A Slurm job that was granted none gets an empty mask. The cards are
/// `vendor`'s, unless `--devices` names another vendor's.
Result<Assignment> choose_gpus(const Sharing& sharing, const Machine& host, Vendor vendor, const Context& context);

/// Picks among `assignment.devices`, waits if asked to, reserves, and rewrites the devices and the mask. Does nothing
/// unless `sharing.reserves()`. `host` and `context` are those that `choose_gpus` had. A dry run keeps no lock.
Result<void> reserve_gpus(const Sharing& sharing, const Machine& host, const Context& context, bool dry_run,
                          Assignment& assignment);

/// Gives the variables that show exactly some devices, hide the other vendor's, and pass their shares on.
using MaskWriter = std::function<VariableChanges(const std::vector<GivenDevice>& devices, const std::string& reason)>;
/// This may ask the driver, so that the writer that it returns never has to. `host` and `context` must outlive the
/// writer.
MaskWriter mask_writer(const Machine& host, Vendor vendor, const Context& context);

}  // namespace gpuprep
