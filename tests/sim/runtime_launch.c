// The stand-in libcudart: kernels that are compiled into a program. A launch loads the kernel's fatbin into the driver,
// as lazy loading does, and so fails if that has no code for the card.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum { kInvalidDeviceFunction = 98 };

typedef struct Kernel {
  struct Kernel* next;
  const void *host_function, *fatbin;
} Kernel;

static Kernel* _Atomic kernels;
static _Thread_local int last_error;

int cudaFree(void* pointer);

static int load(const void* host_function) {
  const Kernel* kernel = kernels;
  while (kernel && kernel->host_function != host_function) kernel = kernel->next;
  if (!kernel) return kInvalidDeviceFunction;
  int error = cudaFree(NULL);  // Starts the context.
  if (error) return error;
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *module;
  error = ((int (*)(void**, const void*))dlsym(driver, "cuModuleLoadFatBinary"))(&module, kernel->fatbin);
  return error ? error : ((int (*)(void*))dlsym(driver, "cuModuleUnload"))(module);
}

EXPORT int cudaLaunchKernel(const void* host_function) {
  int error = load(host_function);
  if (error) last_error = error;
  return error;
}

// These load the kernel too.
EXPORT int cudaFuncGetAttributes(void* attributes, const void* host_function) {
  enum { kMaxThreadsOffset = 24, kSmallestSize = 56 };  // In cudaFuncAttributes.
  memset(attributes, 0, kSmallestSize);
  *(int*)((char*)attributes + kMaxThreadsOffset) = 1024;
  return cudaLaunchKernel(host_function);
}

EXPORT int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* host_function) {
  *blocks = 1;
  return cudaLaunchKernel(host_function);
}

EXPORT int cudaPeekAtLastError(void) { return last_error; }

EXPORT int cudaGetLastError(void) {
  int error = last_error;
  last_error = kSuccess;
  return error;
}

// The calls that nvcc and clang generate. Their names are NVIDIA's.
EXPORT const void* __cudaRegisterFatBinary(const void* fatbin) { return fatbin; }

EXPORT void __cudaRegisterFunction(const void* fatbin, const void* host_function) {
  Kernel* kernel = malloc(sizeof *kernel);
  *kernel = (Kernel){kernels, host_function, fatbin};  // The loader runs one constructor at a time.
  kernels = kernel;
}

EXPORT int __cudaGetKernel(const void** kernel, const void* host_function) { return *kernel = host_function, kSuccess; }
EXPORT int __cudaLaunchKernel(const void* kernel) { return cudaLaunchKernel(kernel); }

SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaRegisterManagedVar)
SUCCEEDS(__cudaRegisterVar)
SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(__cudaPushCallConfiguration)
SUCCEEDS(__cudaPopCallConfiguration)
