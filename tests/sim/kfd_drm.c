// The part of libdrm through which AMD's runtime asks a render node. A device's handle is its descriptor.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "kfd.h"

EXPORT int drmOpenRender(int minor) {
  char path[kPathBytes];
  snprintf(path, sizeof path, "/dev/dri/renderD%d", minor);
  return open(path, O_RDWR | O_CLOEXEC);
}

EXPORT int amdgpu_device_initialize(int descriptor, uint32_t* major, uint32_t* minor, intptr_t* device) {
  *major = 3;
  *minor = 59;
  *device = fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
  return *device < 0 ? -1 : 0;
}

EXPORT int amdgpu_device_deinitialize(intptr_t device) { return close((int)device); }

EXPORT int amdgpu_device_get_fd(intptr_t device) { return (int)device; }

EXPORT const char* amdgpu_get_marketing_name(intptr_t device) {
  static __thread char name[kPathBytes];
  char node[kPathBytes], path[2 * kPathBytes];
  if (!is_open_on((int)device, "/dev/dri/", node)) return NULL;
  snprintf(path, sizeof path, "/sys/class/drm/%s/device/product_name", node + strlen("/dev/dri/"));
  FILE* file = fopen(path, "re");
  if (!file || fscanf(file, "%127[^\n]", name) != 1) snprintf(name, sizeof name, "AMD Radeon Graphics");
  if (file) fclose(file);
  return name;
}

// Callers give a zeroed or unread struct amdgpu_gpu_info, which is longer than this.
EXPORT int amdgpu_query_gpu_info(intptr_t device, void* info) {
  memset(info, 0, 128);
  return 0;
}

EXPORT int amdgpu_query_info(intptr_t device, unsigned question, unsigned size, void* answer) {
  memset(answer, 0, size);
  return 0;
}
