// A stand-in for the public part of libcudart, to be preloaded. The real one needs a private driver interface, so it
// cannot run on a stand-in driver.
//
// This library has a soname of its own and only interposes symbols: the loader must still find the real libcudart,
// so a missing one stays missing. The real one is also asked first, and its refusal of a missing, stub or old driver
// is passed on.
#include "runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { kStubLibrary = 34, kInsufficientDriver = 35, kRuntimeNotLoaded = 302 };

static void* driver;
static _Thread_local int current_ordinal;

typedef int (*Function)();
typedef void* (*Lookup)(void*, const char*);

static void* _Atomic opened_runtime;  // The real libcudart, once someone has looked a symbol up in it.
static void* _Atomic opened_cupti;
static _Thread_local bool asking_real;

static Lookup glibc_dlsym(void) {
  static _Atomic Lookup found;
  static const char* const kVersions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
  for (int i = 0; i < 3 && !found; ++i) found = (Lookup)dlvsym(RTLD_NEXT, "dlsym", kVersions[i]);
  return found;
}

#define DRIVER(name) ((Function)glibc_dlsym()(driver, #name))

void* own_function(const char* name) {
  Dl_info self;
  dladdr(&driver, &self);
  return glibc_dlsym()(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

__attribute__((noinline)) static void* replacement(void* handle, const char* name) {
  Dl_info self, owner;
  dladdr(&driver, &self);
  void* ours = own_function(name);
  void* real = glibc_dlsym()(handle, name);
  if (!ours || !real || !dladdr(real, &owner) || owner.dli_fbase == self.dli_fbase) return NULL;
  if (strstr(owner.dli_fname, "libcudart")) opened_runtime = handle;
  if (strstr(owner.dli_fname, "libcupti")) opened_cupti = handle;
  return ours;
}

// XLA opens libcudart itself and looks each function up in it, which preloading alone does not reach. glibc takes the
// caller from the return address, so the last call must be a jump; hence the optimisation level in CMakeLists.txt.
EXPORT void* dlsym(void* handle, const char* name) {
  bool cuda = strncmp(name, "cud", 3) == 0 || strncmp(name, "__cuda", 6) == 0 || strncmp(name, "cupti", 5) == 0;
  bool wanted = cuda && handle != RTLD_DEFAULT && handle != RTLD_NEXT && !asking_real;
  void* ours = wanted ? replacement(handle, name) : NULL;
  if (ours) return ours;
  return glibc_dlsym()(handle, name);
}

// Calls the definition that `caller` would have reached without this library.
static int ask_real(const void* caller, const char* name, int* answer) {
  int error = kSuccess;
  if (ask_static_runtime(caller, name, answer, &error)) return error;
  Function real = (Function)glibc_dlsym()(opened_runtime ? opened_runtime : RTLD_NEXT, name);
  Dl_info object;
  if (!real && dladdr(caller, &object)) {
    void* handle = dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    real = handle ? (Function)glibc_dlsym()(handle, name) : NULL;
  }
  asking_real = true;
  if (real) error = real(answer);
  asking_real = false;
  return error;
}

static int first_start(const void* caller) {
  int count;
  int error = ask_real(caller, "cudaGetDeviceCount", &count);
  if (error == kStubLibrary || error == kInsufficientDriver || error == kRuntimeNotLoaded) return error;
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  return driver ? DRIVER(cuInit)(0) : kInsufficientDriver;
}

static int start(const void* caller) {
  static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  static int result = -1;
  pthread_mutex_lock(&lock);
  if (result < 0) result = first_start(caller);
  pthread_mutex_unlock(&lock);
  return result;
}

#define TRY(call)                \
  do {                           \
    int failure = (call);        \
    if (failure) return failure; \
  } while (0)
#define START() TRY(start(__builtin_return_address(0)))

static int use_device(int ordinal) {
  void* context;
  TRY(DRIVER(cuDevicePrimaryCtxRetain)(&context, ordinal));
  current_ordinal = ordinal;
  return DRIVER(cuCtxSetCurrent)(context);
}

static int active_ordinal(void) {
  int ordinal;
  return DRIVER(cuCtxGetDevice)(&ordinal) == kSuccess ? ordinal : current_ordinal;
}

#define START_CONTEXT() \
  START();              \
  TRY(use_device(active_ordinal()))

EXPORT int cudaGetDeviceCount(int* count) {
  *count = 0;
  START();
  return DRIVER(cuDeviceGetCount)(count);
}

EXPORT int cudaGetDevice(int* ordinal) {
  START();
  *ordinal = active_ordinal();
  return kSuccess;
}

EXPORT int cudaSetDevice(int ordinal) {
  START();
  return use_device(ordinal);
}

EXPORT int cudaDeviceGetAttribute(int* value, int attribute, int ordinal) {
  START();
  return DRIVER(cuDeviceGetAttribute)(value, attribute, ordinal);
}

EXPORT int cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  START();
  return DRIVER(cuCtxGetStreamPriorityRange)(least, greatest);
}

// Byte offsets in cudaDeviceProp. CUDA 13 dropped some fields, which moved the later ones.
typedef struct {
  int attribute, offset, offset_from_13;
} Property;
static const Property kProperties[] = {
    {12, 304, 304}, {10, 308, 308}, {1, 320, 320},  {2, 324, 324},  {3, 328, 328},  {4, 332, 332},  {5, 336, 336},
    {6, 340, 340},  {7, 344, 344},  {75, 360, 360}, {76, 364, 364}, {16, 388, 384}, {39, 624, 604}, {8, 296, 296},
};
enum { kUuidOffset = 256, kMemoryOffset = 288, kSmallestPropertiesSize = 712 };

static int properties(const void* caller, char* out, int ordinal) {
  TRY(start(caller));
  int version = 0;
  ask_real(caller, "cudaRuntimeGetVersion", &version);
  memset(out, 0, kSmallestPropertiesSize);
  TRY(DRIVER(cuDeviceGetName)(out, kUuidOffset, ordinal));
  TRY(DRIVER(cuDeviceGetUuid)(out + kUuidOffset, ordinal));
  TRY(DRIVER(cuDeviceTotalMem_v2)(out + kMemoryOffset, ordinal));
  for (size_t i = 0; i < sizeof kProperties / sizeof *kProperties; ++i) {
    const Property* property = &kProperties[i];
    char* field = out + (version >= 13000 ? property->offset_from_13 : property->offset);
    TRY(DRIVER(cuDeviceGetAttribute)(field, property->attribute, ordinal));
  }
  return kSuccess;
}

EXPORT int cudaGetDeviceProperties(char* out, int ordinal) {
  return properties(__builtin_return_address(0), out, ordinal);
}

EXPORT int cudaGetDeviceProperties_v2(char* out, int ordinal) {
  return properties(__builtin_return_address(0), out, ordinal);
}

EXPORT int cudaMalloc(void** pointer, size_t bytes) {
  START_CONTEXT();
  return DRIVER(cuMemAlloc_v2)(pointer, bytes);
}

EXPORT int cudaFree(void* pointer) {
  START_CONTEXT();
  return DRIVER(cuMemFree_v2)(pointer);
}

EXPORT int cudaMemGetInfo(size_t* available, size_t* total) {
  START_CONTEXT();
  return DRIVER(cuMemGetInfo_v2)(available, total);
}

// Pinned host memory is reported as ordinary.
EXPORT int cudaPointerGetAttributes(void* out, void* pointer) {
  enum { kMemoryType = 2 };
  START();
  struct {
    int type, ordinal;
    void *on_device, *on_host;
  } attributes = {0, active_ordinal(), NULL, pointer};
  if (DRIVER(cuPointerGetAttribute)(&attributes.type, kMemoryType, pointer) == kSuccess) {
    attributes.on_device = pointer;
    attributes.on_host = NULL;
  }
  return memcpy(out, &attributes, sizeof attributes), kSuccess;
}

EXPORT int cudaMemcpy(void* to, const void* from, size_t bytes) { return memmove(to, from, bytes), kSuccess; }
EXPORT int cudaMemcpyAsync(void* to, const void* from, size_t bytes) { return memmove(to, from, bytes), kSuccess; }
EXPORT int cudaStreamIsCapturing(void* stream, int* status) { return *status = 0; }

EXPORT int cudaMemset(void* to, int value, size_t bytes) { return memset(to, value, bytes), kSuccess; }
EXPORT int cudaMemsetAsync(void* to, int value, size_t bytes) { return memset(to, value, bytes), kSuccess; }
EXPORT int cudaHostAlloc(void** pointer, size_t bytes) {
  return posix_memalign(pointer, 4096, bytes) ? kOutOfMemory : 0;
}
EXPORT int cudaMallocHost(void** pointer, size_t bytes) { return cudaHostAlloc(pointer, bytes); }
EXPORT int cudaFreeHost(void* pointer) { return free(pointer), kSuccess; }

SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaStreamSynchronize)
SUCCEEDS(cudaThreadExchangeStreamCaptureMode)

// From 13.5 on, CUPTI needs the private driver interface even to tell its version.
EXPORT int cuptiGetVersion(unsigned* version) {
  Function real = (Function)glibc_dlsym()(opened_cupti ? opened_cupti : RTLD_NEXT, "cuptiGetVersion");
  if (!real || real(version) != kSuccess) *version = 130500;
  return kSuccess;
}

// The real libraries carry a private copy of the runtime, so their handles cannot be made either.
// A real function that is then given one finds zeros, and fails.
#define MAKES_HANDLE(name) \
  EXPORT int name(void** handle) { return *handle = calloc(1, 1 << 18), kSuccess; }
MAKES_HANDLE(cudaStreamCreate)
MAKES_HANDLE(cudaStreamCreateWithFlags)
MAKES_HANDLE(cudaStreamCreateWithPriority)
MAKES_HANDLE(cudaEventCreate)
MAKES_HANDLE(cudaEventCreateWithFlags)
MAKES_HANDLE(cublasCreate_v2)
MAKES_HANDLE(cublasLtCreate)
MAKES_HANDLE(cudnnCreate)
SUCCEEDS(cudaStreamDestroy)
SUCCEEDS(cudaStreamWaitEvent)
SUCCEEDS(cudaEventRecord)
SUCCEEDS(cudaEventQuery)
SUCCEEDS(cudaEventSynchronize)
SUCCEEDS(cudaEventDestroy)
SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasLtDestroy)
SUCCEEDS(cudnnSetStream)
SUCCEEDS(cudnnPoolingForward)
SUCCEEDS(cudnnDestroy)

// The real one would wait for ever on such a handle's lock.
EXPORT int cublasSgemm_v2(void) { return 15; }  // CUBLAS_STATUS_NOT_SUPPORTED.
