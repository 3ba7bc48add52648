// The stand-in libcuda: entry points by name, which is how CUDA 11.3 and later reach the driver.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "driver.h"

static void* own_function(const char* name, const char* suffix) {
  static const char anchor;
  char symbol[128];
  Dl_info self, owner;
  snprintf(symbol, sizeof symbol, "%s%s", name, suffix);
  if (!dladdr(&anchor, &self)) return NULL;
  void* library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  void* function = library ? dlsym(library, symbol) : NULL;
  return function && dladdr(function, &owner) && owner.dli_fbase == self.dli_fbase ? function : NULL;
}

// The version that the caller was built for decides which form of a function it means.
static void* entry_point(const char* name, int cuda_version) {
  if (strcmp(name, "cuGetProcAddress") == 0) return own_function(name, cuda_version >= 12000 ? "_v2" : "");
  if (strcmp(name, "cuCtxCreate") == 0 && cuda_version >= 11040) return NULL;  // Its later forms are not here.
  void* second = own_function(name, "_v2");
  return second ? second : own_function(name, "");
}

EXPORT int cuGetProcAddress(const char* name, void** function, int cuda_version, uint64_t flags) {
  if (!name || !function) return kInvalidValue;
  return (*function = entry_point(name, cuda_version)) ? kSuccess : kNotFound;
}

// This form succeeds for an unknown name, and says so in `status`.
EXPORT int cuGetProcAddress_v2(const char* name, void** function, int cuda_version, uint64_t flags, int* status) {
  int error = cuGetProcAddress(name, function, cuda_version, flags);
  if (status) *status = error != kSuccess;
  return error == kNotFound ? kSuccess : error;
}

// NVIDIA's private interface. The stand-in has none of it.
EXPORT int cuGetExportTable(const void** table, const void* identifier) { return *table = NULL, kInvalidValue; }
