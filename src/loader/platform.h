#pragma once

#include "fs/filesystem.h"
#include "model/machine.h"

namespace gpuprep {

/// The platform that this process runs on.
Platform this_platform();

/// Reads another system's platform from its loader and its C library. Its processor is assumed to be like `here`'s.
Result<Platform> platform_of(const Filesystem& root, const Platform& here);

/// How ELF files and `ld.so.cache` mark a kind of processor.
struct CpuCodes {
  uint16_t elf_machine = 0;
  int32_t cache_flags = 0;
};

/// The codes are zero for a processor that CUDA does not run on.
CpuCodes cpu_codes(const Platform& platform);

}  // namespace gpuprep
