#pragma once

#include "fs/filesystem.h"
#include "model/machine.h"

namespace gpuprep {

/// That of this process.
Platform this_platform();

/// That of another system, from its loader and its C library. Its processor is taken to be like `here`'s.
Result<Platform> platform_of(const Filesystem& root, const Platform& here);

/// How ELF files and `ld.so.cache` mark a kind of processor.
struct CpuCodes {
  uint16_t elf_machine = 0;
  int32_t cache_flags = 0;
};

/// Zeros for a processor that CUDA does not run on.
CpuCodes cpu_codes(const Platform& platform);

}  // namespace gpuprep
