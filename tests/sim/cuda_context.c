// The stand-in libcuda: contexts, streams and events. Work is done when it is submitted, so nothing ever waits.
#include <stdlib.h>

#include "driver.h"

enum { kStackDepth = 32 };
static _Thread_local Device* stack[kStackDepth];
static _Thread_local int top;

Device* current_device(void) { return stack[top]; }

static bool available(const Gpu* gpu) {
  for (int i = 0; i < gpu->process_count; ++i) {
    if (gpu->compute_mode == kModeExclusive && !gpu->processes[i].graphics) return false;
  }
  return gpu->compute_mode != kModeProhibited;
}

EXPORT int cuDevicePrimaryCtxRetain(Device** context, int ordinal) {
  WITH_DEVICE(ordinal);
  if (!available(device->gpu)) return kDeviceUnavailable;
  if (device->context_users++ == 0) record("context", device_uuid(device), 0);
  *context = device;
  return kSuccess;
}

EXPORT int cuDevicePrimaryCtxRelease_v2(int ordinal) {
  WITH_DEVICE(ordinal);
  if (device->context_users == 0) return kInvalidContext;
  --device->context_users;
  return kSuccess;
}

EXPORT int cuDevicePrimaryCtxGetState(int ordinal, unsigned* flags, int* active) {
  WITH_DEVICE(ordinal);
  *flags = 0;
  *active = device->context_users > 0;
  return kSuccess;
}

EXPORT int cuCtxPushCurrent_v2(Device* context) {
  if (top + 1 == kStackDepth) return kInvalidValue;
  stack[++top] = context;
  return kSuccess;
}

EXPORT int cuCtxPopCurrent_v2(Device** context) {
  if (top == 0) return kInvalidContext;
  if (context) *context = stack[top];
  --top;
  return kSuccess;
}

EXPORT int cuCtxCreate_v2(Device** context, unsigned flags, int ordinal) {
  int error = cuDevicePrimaryCtxRetain(context, ordinal);
  return error ? error : cuCtxPushCurrent_v2(*context);
}

EXPORT int cuCtxDestroy_v2(Device* context) {
  if (stack[top] == context) cuCtxPopCurrent_v2(NULL);
  return cuDevicePrimaryCtxRelease_v2(context->ordinal);
}

EXPORT int cuCtxSetCurrent(Device* context) { return stack[top] = context, kSuccess; }
EXPORT int cuCtxGetCurrent(Device** context) { return *context = stack[top], kSuccess; }
EXPORT int cuCtxGetDevice(int* ordinal) { return stack[top] ? (*ordinal = stack[top]->ordinal, 0) : kInvalidContext; }
EXPORT int cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = -5;
  return kSuccess;
}

// A stream or an event is a distinct address that remembers its context.
static int create(Device*** handle) {
  *handle = malloc(sizeof(Device*));
  **handle = stack[top];
  return kSuccess;
}

EXPORT int cuStreamCreate(Device*** stream, unsigned flags) { return create(stream); }
EXPORT int cuStreamCreateWithPriority(Device*** stream, unsigned flags, int priority) { return create(stream); }
EXPORT int cuStreamDestroy_v2(void* stream) { return free(stream), kSuccess; }
EXPORT int cuStreamGetCtx(Device** stream, Device** context) { return *context = stream ? *stream : stack[top], 0; }
EXPORT int cuStreamIsCapturing(void* stream, int* status) { return *status = 0; }
EXPORT int cuEventCreate(Device*** event, unsigned flags) { return create(event); }
EXPORT int cuEventDestroy_v2(void* event) { return free(event), kSuccess; }
EXPORT int cuEventElapsedTime(float* milliseconds, void* start, void* end) { return *milliseconds = 1, kSuccess; }
EXPORT int cuLaunchHostFunc(void* stream, void (*function)(void*), void* data) { return function(data), kSuccess; }
EXPORT int cuStreamAddCallback(void* stream, void (*function)(void*, int, void*), void* data, unsigned flags) {
  function(stream, kSuccess, data);
  return kSuccess;
}

SUCCEEDS(cuDevicePrimaryCtxSetFlags)
SUCCEEDS(cuDevicePrimaryCtxSetFlags_v2)
SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuStreamQuery)
SUCCEEDS(cuStreamWaitEvent)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventSynchronize)
