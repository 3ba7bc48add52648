// Lists HIP's devices. With an argument it then launches the kernel in its .hip_fatbin on the first, and with RAND or
// BLAS defined calls that library. It registers its code as clang's generated constructor does.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  unsigned x, y, z;
} Size;

extern const char fatbin[];
void** __hipRegisterFatBinary(const void* wrapper);
void __hipRegisterFunction(void** module, const void* stub, const char* function, const char* name, unsigned limit,
                           void* thread, void* block, Size* block_size, Size* grid_size, int* warp_size);
int hipGetDeviceCount(int* count);
int hipDeviceGetPCIBusId(char* text, int length, int device);
int hipGetDevicePropertiesR0600(void* properties, int device);
int hipLaunchKernel(const void* stub, Size grid, Size block, void** arguments, size_t shared_bytes, void* stream);
int hipMalloc(void** memory, size_t bytes);
const char* hipGetErrorString(int status);
int rocrand_create_generator(void** generator, int kind);
int rocrand_generate(void* generator, void* numbers, size_t count);
int rocblas_create_handle(void** handle);
void rocblas_initialize(void);

static void stub(void) {}

static int call_libraries(void) {
  void *handle = NULL, *memory = NULL;
  int status = hipMalloc(&memory, 4096);
#ifdef RAND
  status = status || rocrand_create_generator(&handle, 400) || rocrand_generate(handle, memory, 16);
#endif
#ifdef BLAS
  status = status || rocblas_create_handle(&handle);
  rocblas_initialize();
#endif
  return status;
}

int main(int argc, char** argv) {
  (void)argv;
  enum { kArchitectureOffset = 1160 };  // Of gcnArchName in hipDeviceProp_tR0600.
  static const struct {
    uint32_t magic, version;
    const void *bundle, *unused;
  } wrapper = {0x48495046, 1, fatbin, NULL};
  if (argc > 1) __hipRegisterFunction(__hipRegisterFatBinary(&wrapper), stub, "idle", "idle", -1, 0, 0, 0, 0, 0);
  int count = 0;
  int status = hipGetDeviceCount(&count);
  for (int device = 0; status == 0 && device < count; ++device) {
    char bus[32] = "", properties[4096] = "";
    hipDeviceGetPCIBusId(bus, sizeof bus, device);
    hipGetDevicePropertiesR0600(properties, device);
    printf("device %s %s\n", bus, properties + kArchitectureOffset);
  }
  fflush(stdout);
  const Size one = {1, 1, 1};
  if (status == 0 && argc > 1) status = hipLaunchKernel(stub, one, one, NULL, 0, NULL);
  if (status != 0) fprintf(stderr, "HIP error: %s\n", hipGetErrorString(status));
  if (status == 0 && argc > 1 && call_libraries() != 0) return 1;
  printf("verdict %s\n", status == 0 ? "gpu" : "fails");  // Like any HIP program, it has no CPU path.
  return 0;
}
