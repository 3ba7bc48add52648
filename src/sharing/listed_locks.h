#pragma once

#include "fs/filesystem.h"

// What /proc says of the open-file-description locks on a file. Each lock is given by the offset of its first byte.
namespace gpuprep {

/// All of them, in rising order. The list is not of one instant, so it may hold locks that were dropped meanwhile.
std::vector<uint64_t> listed_locks(const FileIdentity& file);

/// The processes that have a descriptor of `path` with this lock, as far as this user may look into them.
std::vector<int> processes_with_lock(const std::string& path, const FileIdentity& file, uint64_t offset);

}  // namespace gpuprep
