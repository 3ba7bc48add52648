#pragma once

#include "sharing/ledger.h"

// A container has a /dev/shm of its own. But Docker, Podman, Kubernetes and Apptainer all bind-mount the host's
// libnvidia-ml into it, and locks belong to the inode. So the ledger is mirrored on that file.
namespace gpuprep {

/// Returns the driver library to mirror the ledger on, unless it is on a filesystem whose locks other machines could
/// see.
std::optional<std::string> file_for_mirror(const Filesystem& files, const Machine& host);

/// Whether this is a container in which neither /dev/shm nor the `mirror` is known to come from the host.
bool is_isolated(const Filesystem& files, const Machine& host, const std::optional<std::string>& mirror);

struct HostLedger {
  Ledger ledger;
  bool isolated = false;  ///< See `is_isolated`.
};

/// Opens this machine's ledger, and mirrors it where that is possible.
Result<HostLedger> open_host_ledger(const Machine& host);

}  // namespace gpuprep
