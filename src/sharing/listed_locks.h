#pragma once

#include "fs/filesystem.h"

// What /proc says of the open-file-description locks on a file. Each lock is given by the offset of its first byte.
namespace gpuprep {

/// For each file, all of them in rising order. The list is not of one instant, so it may hold locks that were dropped
/// meanwhile.
std::vector<std::vector<uint64_t>> listed_locks(const std::vector<FileIdentity>& files);

/// The processes that hold this one-byte lock on a file with one of these names, as far as this user may look into
/// them. The directory is not compared, since a container has the file at a path of its own.
std::vector<int> processes_with_lock(const Strings& file_names, uint64_t offset);

}  // namespace gpuprep
