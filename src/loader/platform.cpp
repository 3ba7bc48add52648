#include "loader/platform.h"

#include <elf.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <sys/auxv.h>

namespace gpuprep {

Platform this_platform() {
  Platform platform;
  platform.glibc = Version::parse(gnu_get_libc_version());
#if defined(__x86_64__)
  platform.cpu = "x86_64";
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
    platform.hwcaps.emplace_back("x86-64-v4");
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) platform.hwcaps.emplace_back("x86-64-v3");
  if (__builtin_cpu_supports("sse4.2")) platform.hwcaps.emplace_back("x86-64-v2");
#elif defined(__aarch64__)
  platform.cpu = "aarch64";
#elif defined(__powerpc64__)
  platform.cpu = "ppc64le";
#endif
  // NOLINTBEGIN(performance-no-int-to-ptr)
  if (const auto* token = reinterpret_cast<const char*>(getauxval(AT_PLATFORM))) platform.platform_token = token;
  const auto read_interpreter = [](dl_phdr_info* program, size_t, void* loader) {
    for (size_t i = 0; i < program->dlpi_phnum; ++i) {
      if (program->dlpi_phdr[i].p_type != PT_INTERP) continue;
      *static_cast<std::string*>(loader) =
          reinterpret_cast<const char*>(program->dlpi_addr + program->dlpi_phdr[i].p_vaddr);
    }
    return 1;  // The first object is the program.
  };
  // NOLINTEND(performance-no-int-to-ptr)
  dl_iterate_phdr(read_interpreter, &platform.loader);
  return platform;
}

// The flags are those of sysdeps/generic/ldconfig.h in glibc.
CpuCodes cpu_codes(const Platform& platform) {
  if (platform.cpu == "x86_64") return {EM_X86_64, 0x0303};
  if (platform.cpu == "aarch64") return {EM_AARCH64, 0x0a03};
  return platform.cpu == "ppc64le" ? CpuCodes{EM_PPC64, 0x0503} : CpuCodes();
}

}  // namespace gpuprep
