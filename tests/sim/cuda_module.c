// The stand-in libcuda: modules and kernels. A module loads only if it has code for the card; a launch does nothing.
#include <stdlib.h>

#include "driver.h"

// A module or a function is a distinct address.
static int create(void** handle) { return (*handle = malloc(1)) ? kSuccess : kOutOfMemory; }

EXPORT int cuModuleLoadData(void** module, const void* image) {
  const Device* device = current_device();
  if (!device) return kInvalidContext;
  bool from_ptx = false;
  int error = check_image(image, device->gpu, &from_ptx);
  record(error ? "refused" : from_ptx ? "ptx" : "cubin", device_uuid(device), 0);
  return error ? error : create(module);
}

EXPORT int cuModuleLoadDataEx(void** module, const void* image) { return cuModuleLoadData(module, image); }
EXPORT int cuModuleLoadFatBinary(void** module, const void* image) { return cuModuleLoadData(module, image); }
EXPORT int cuModuleUnload(void* module) { return free(module), kSuccess; }
EXPORT int cuModuleGetFunction(void** function, void* module, const char* name) { return create(function); }
EXPORT int cuModuleGetGlobal_v2(void) { return kNotFound; }
EXPORT int cuFuncGetAttribute(int* value, int attribute, void* function) { return *value = 0; }
EXPORT int cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) { return *blocks = 1, kSuccess; }

SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuFuncSetCacheConfig)
SUCCEEDS(cuLaunchKernel)
SUCCEEDS(cuLaunchKernelEx)
SUCCEEDS(cuLaunchCooperativeKernel)

// Programs need these to exist, although they start without calling them.
#define UNSUPPORTED(name) \
  EXPORT int name(void) { return kNotSupported; }
UNSUPPORTED(cuCtxGetLimit)
UNSUPPORTED(cuCtxSetLimit)
UNSUPPORTED(cuOccupancyMaxActiveClusters)
UNSUPPORTED(cuTensorMapEncodeIm2col)
UNSUPPORTED(cuTensorMapEncodeTiled)
UNSUPPORTED(cuLinkCreate_v2)
UNSUPPORTED(cuLinkAddData_v2)
UNSUPPORTED(cuLinkAddFile_v2)
UNSUPPORTED(cuLinkComplete)
UNSUPPORTED(cuLinkDestroy)
