// A link stub like the toolkit's lib64/stubs/libcuda.so: every call gives CUDA_ERROR_STUB_LIBRARY.
#include "machine.h"

#define STUB(name) \
  EXPORT int name(void) { return 34; }

STUB(cuInit)
STUB(cuDriverGetVersion)
STUB(cuGetErrorName)
STUB(cuGetErrorString)
STUB(cuGetExportTable)
STUB(cuGetProcAddress)
STUB(cuGetProcAddress_v2)
STUB(cuDeviceGet)
STUB(cuDeviceGetAttribute)
STUB(cuDeviceGetCount)
STUB(cuDeviceGetName)
STUB(cuDeviceGetPCIBusId)
STUB(cuDeviceGetUuid)
STUB(cuDeviceGetUuid_v2)
STUB(cuDeviceTotalMem_v2)
STUB(cuDevicePrimaryCtxRetain)
STUB(cuCtxCreate_v2)
STUB(cuCtxGetCurrent)
STUB(cuMemAlloc_v2)
