// Keeps a memory share exact for a framework whose only limit is how much of the free memory to leave alone.
#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "model/job_names.h"
#include "preload/library/state.h"

namespace gpuprep::hooks {
namespace {

template <typename... Arguments>
bool driver_call(void* driver, const char* name, Arguments... arguments) {
  void* const function = dlsym(driver, name);
  return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

/// Returns the free memory beyond the share, on the GPU whose context is current. The framework has just asked about
/// that GPU.
std::optional<uint64_t> spare_bytes(void* driver, const char* shares) {
  int device = 0;
  std::array<unsigned char, 16> uuid{};
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  if (!driver_call(driver, "cuCtxGetDevice", &device) ||
      !driver_call(driver, "cuMemGetInfo_v2", &free_bytes, &total_bytes) ||
      !(driver_call(driver, "cuDeviceGetUuid_v2", uuid.data(), device) ||
        driver_call(driver, "cuDeviceGetUuid", uuid.data(), device))) {
    return std::nullopt;
  }
  std::array<char, 40> key{};
  char* end = key.data();
  for (size_t i = 0; i < uuid.size(); ++i)
    end += snprintf(end, 4, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", uuid[i]);
  *end++ = '=';
  const char* const entry = std::strstr(shares, key.data());
  if (entry == nullptr) return std::nullopt;
  return free_bytes - std::min<uint64_t>(free_bytes, std::strtoull(entry + (end - key.data()), nullptr, 10));
}

/// Returns the MiB to leave free now, or `planned` if the driver cannot say. This neither loads nor initialises the
/// driver.
char* spare_mebibytes(char* planned) {
  static thread_local std::array<char, 24> answer;
  const char* const shares = value_in(environ, shares_variable);
  void* const driver = shares != nullptr ? dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (driver == nullptr) return planned;
  const auto spare = spare_bytes(driver, shares);
  dlclose(driver);
  if (!spare) return planned;
  snprintf(answer.data(), answer.size(), "%llu", static_cast<unsigned long long>((*spare + 0xfffffU) >> 20U));
  return answer.data();
}

}  // namespace

char* hook_getenv(const char* name) GPUPREP_HOOK(getenv);
char* hook_getenv(const char* name) {
  // An allocator reads its variables while it starts, and `dlsym` may allocate.
  char* const value = process_state.ready ? next<char*(const char*)>(Function::getenv)(name) : value_in(environ, name);
  if (value == nullptr || *value < '0' || *value > '9') return value;
  const std::array<char*, 2> spare{value_in(environ, spare_variable), nullptr};
  const char* const planned = value_in(spare.data(), name);
  if (planned == nullptr || std::strcmp(planned, value) != 0) return value;
  const int code = errno;
  char* const answer = spare_mebibytes(value);
  errno = code;
  return answer;
}

}  // namespace gpuprep::hooks
