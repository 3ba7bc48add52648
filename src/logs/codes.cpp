#include "logs/signatures.h"

namespace gpuprep {

// The numbers, names and texts are those of cudaGetErrorName and cudaGetErrorString in CUDA 13, with the driver's
// names and the texts of older releases beside them.
// clang-format off
std::vector<Code> cuda_codes() {
  using enum FindingId;
  using enum Weight;
  const Causes no_device{gpus_hidden, driver_not_loaded, container_without_gpu, no_gpu, visible_devices_invalid,
                         device_permissions, mig};
  const Causes no_driver{driver_not_loaded, container_without_gpu, no_gpu, wsl_libcuda};
  const Causes not_started{fork_after_init, driver_unresponsive, fabric_manager, mig, device_permissions};
  const Causes busy{exclusive_mode, memory_exhausted, mig, driver_unresponsive};
  const Causes bad_image{gpu_arch_unsupported, driver_too_old, ptxas_shadowed};
  return {
      {2, "OUT_OF_MEMORY", "MemoryAllocation", "out of memory", evidence, {memory_exhausted}, true},
      {3, "NOT_INITIALIZED", "InitializationError", "initialization error", evidence, not_started, true},
      // Up to CUDA 10.0 the runtime had numbers of its own, of which these have not been given to others.
      {30, "", "", "", evidence, {uvm_unavailable, driver_unresponsive, driver_not_loaded}},
      {38, "", "", "", evidence, no_device},
      {48, "", "", "", proof, {gpu_arch_unsupported}},
      {34, "STUB_LIBRARY", "", "driver is a stub library", proof, {driver_stub}},
      {35, "INSUFFICIENT_DRIVER", "", "CUDA driver version is insufficient", evidence,
       {driver_too_old, container_without_gpu, driver_not_loaded, driver_stub, no_gpu}},
      {36, "CALL_REQUIRES_NEWER_DRIVER", "", "API call is not supported in the installed CUDA driver", proof,
       {driver_too_old}},
      {46, "DEVICE_UNAVAILABLE", "DevicesUnavailable", "is/are busy or unavailable", evidence, busy},
      {46, "", "", "devices are busy or unavailable", evidence, busy},
      {98, "INVALID_DEVICE_FUNCTION", "", "invalid device function", evidence,
       {gpu_arch_unsupported, library_shadowed}},
      {100, "NO_DEVICE", "", "no CUDA-capable device", evidence, no_device},
      {101, "INVALID_DEVICE", "", "invalid device ordinal", evidence,
       {visible_devices_invalid, mig, exclusive_mode, gpus_hidden, device_order}},
      {102, "DEVICE_NOT_LICENSED", "", "device doesn't have valid Grid license", proof, {driver_error}},
      {103, "", "SoftwareValidityNotEstablished", "integrity checks failed", evidence, {library_corrupt, driver_error},
       true},
      {127, "", "StartupFailure", "startup failure in cuda runtime", evidence, {driver_error, driver_mismatch}},
      {200, "INVALID_IMAGE", "InvalidKernelImage", "device kernel image is invalid", evidence, bad_image},
      {201, "INVALID_CONTEXT", "DeviceUninitialized", "invalid device context", symptom,
       {fork_after_init, kernel_error}},
      {209, "NO_BINARY_FOR_GPU", "NoKernelImageForDevice", "no kernel image is available", proof,
       {gpu_arch_unsupported}},
      {214, "ECC_UNCORRECTABLE", "", "uncorrectable ECC error", proof, {driver_unresponsive}},
      {216, "CONTEXT_ALREADY_IN_USE", "DeviceAlreadyInUse", "exclusive-thread device already in use", proof,
       {exclusive_mode}},
      {217, "PEER_ACCESS_UNSUPPORTED", "", "peer access is not supported between", evidence, {nccl_startup, mig}},
      {218, "INVALID_PTX", "", "a PTX JIT compilation failed", evidence, bad_image},
      {220, "NVLINK_UNCORRECTABLE", "", "uncorrectable NVLink error", proof, {driver_unresponsive, fabric_manager}},
      {221, "JIT_COMPILER_NOT_FOUND", "", "PTX JIT compiler library not found", evidence,
       {container_without_gpu, driver_not_loaded, driver_compat}},
      {222, "UNSUPPORTED_PTX_VERSION", "", "PTX was compiled with an unsupported toolchain", proof, {driver_too_old}},
      {223, "JIT_COMPILATION_DISABLED", "", "PTX JIT compilation was disabled", proof, {gpu_arch_unsupported}},
      {226, "CONTAINED", "", "Invalid access of peer GPU memory", evidence, {kernel_error, driver_unresponsive}},
      {300, "INVALID_SOURCE", "", "", evidence, bad_image},
      {302, "SHARED_OBJECT_SYMBOL_NOT_FOUND", "", "shared object symbol not found", evidence,
       {driver_too_old, driver_not_loaded, driver_stub}},
      {303, "SHARED_OBJECT_INIT_FAILED", "", "shared object initialization failed", evidence, no_driver},
      {304, "OPERATING_SYSTEM", "", "OS call failed or operation not supported on this OS", evidence,
       {device_permissions, uvm_unavailable, container_without_gpu, driver_error}},
      {400, "INVALID_HANDLE", "InvalidResourceHandle", "invalid resource handle", symptom,
       {gpu_arch_unsupported, kernel_error, fork_after_init}},
      {500, "NOT_FOUND", "SymbolNotFound", "named symbol not found", evidence,
       {driver_too_old, library_shadowed, container_without_gpu, gpu_arch_unsupported, mixed_cuda_packages}},
      {700, "ILLEGAL_ADDRESS", "", "an illegal memory access was encountered", evidence, {kernel_error}},
      {701, "LAUNCH_OUT_OF_RESOURCES", "", "too many resources requested for launch", evidence, {kernel_error}},
      {702, "LAUNCH_TIMEOUT", "", "the launch timed out and was terminated", evidence,
       {kernel_error, driver_unresponsive}},
      {708, "PRIMARY_CONTEXT_ACTIVE", "SetOnActiveProcess", "cannot set while device is active", proof,
       {configured_too_late}},
      {710, "ASSERT", "", "device-side assert triggered", evidence, {kernel_error}},
      {711, "TOO_MANY_PEERS", "", "peer mapping resources exhausted", evidence, {nccl_startup}},
      {714, "HARDWARE_STACK_ERROR", "", "hardware stack error", evidence, {kernel_error}},
      {715, "ILLEGAL_INSTRUCTION", "", "an illegal instruction was encountered", evidence,
       {kernel_error, gpu_arch_unsupported}},
      {716, "MISALIGNED_ADDRESS", "", "misaligned address", evidence, {kernel_error}, true},
      {719, "LAUNCH_FAILED", "LaunchFailure", "unspecified launch failure", evidence,
       {kernel_error, driver_unresponsive}},
      {800, "NOT_PERMITTED", "", "operation not permitted", symptom, {device_permissions, driver_error}, true},
      {801, "NOT_SUPPORTED", "", "operation not supported", symptom, {driver_error, driver_too_old, mig}, true},
      {802, "SYSTEM_NOT_READY", "", "system not yet initialized", proof, {fabric_manager}},
      {803, "SYSTEM_DRIVER_MISMATCH", "", "unsupported display driver", proof,
       {driver_mismatch, driver_compat}},
      {804, "COMPAT_NOT_SUPPORTED_ON_DEVICE", "", "forward compatibility was attempted", proof,
       {driver_compat, driver_mismatch}},
      {805, "MPS_CONNECTION_FAILED", "", "MPS client failed to connect", evidence, {driver_error, exclusive_mode}},
      {806, "MPS_RPC_FAILURE", "", "between the MPS server and the MPS client failed", evidence, {driver_error}},
      {807, "MPS_SERVER_NOT_READY", "", "MPS server is not ready", evidence, {driver_error}},
      {808, "MPS_MAX_CLIENTS_REACHED", "", "required to create MPS client have been exhausted", evidence,
       {driver_error, exclusive_mode}},
      {809, "MPS_MAX_CONNECTIONS_REACHED", "", "support device connections have been exhausted", evidence,
       {driver_error}},
      {999, "UNKNOWN", "", "unknown error", evidence,
       {uvm_unavailable, driver_unresponsive, driver_not_loaded, container_without_gpu, driver_mismatch}, true},
  };
}

std::vector<Code> nvml_codes() {
  using enum FindingId;
  using enum Weight;
  return {
      {4, "NO_PERMISSION", "", "Insufficient Permissions", proof, {device_permissions, mig}, true},
      {8, "INSUFFICIENT_POWER", "", "Insufficient External Power", proof, {driver_unresponsive}},
      {9, "DRIVER_NOT_LOADED", "", "Driver Not Loaded", evidence,
       {driver_not_loaded, container_without_gpu, no_gpu}, true},
      {10, "TIMEOUT", "", "Timeout", evidence, {driver_unresponsive}, true},
      {11, "IRQ_ISSUE", "", "Interrupt Request Issue", proof, {driver_unresponsive}},
      {12, "LIBRARY_NOT_FOUND", "", "NVML Shared Library Not Found", evidence,
       {driver_not_loaded, container_without_gpu, no_gpu, wsl_libcuda}},
      {13, "FUNCTION_NOT_FOUND", "", "Function Not Found", evidence, {driver_too_old}, true},
      {15, "GPU_IS_LOST", "", "GPU is lost", proof, {driver_unresponsive}},
      {16, "RESET_REQUIRED", "", "GPU requires re", proof, {driver_unresponsive}, true},
      {17, "OPERATING_SYSTEM", "", "GPU access blocked by the operating system", evidence,
       {device_permissions, container_without_gpu, wsl_libcuda}},
      {17, "", "", "The operating system has blocked the request", evidence,
       {device_permissions, container_without_gpu}},
      {18, "LIB_RM_VERSION_MISMATCH", "", "Driver/library version mismatch", proof, {driver_mismatch}},
      {18, "", "", "RM has detected an NVML/RM version mismatch", proof, {driver_mismatch}},
      {999, "UNKNOWN", "", "Unknown Error", evidence, {container_without_gpu, device_permissions, driver_unresponsive},
       true},
  };
}
// clang-format on

std::span<const std::string_view> cuda_contexts() {
  static constexpr std::string_view rows[] = {"CUDA error",
                                              "CUDA failure",
                                              "CUDA runtime error",
                                              "CUDA driver error",
                                              "cudaGetDevice",
                                              "cudaSetDevice",
                                              "cudaMalloc",
                                              "cudaGetDeviceCount",
                                              "cuInit failed",
                                              "already set an error",
                                              "cuMemAlloc",
                                              "cuCtxCreate",
                                              "cuDevicePrimaryCtxRetain",
                                              "CUDA initialization",
                                              "failed to initialize CUDA",
                                              "CUDA runtime implicit initialization on GPU"};
  return rows;
}

std::span<const std::string_view> nvml_contexts() {
  static constexpr std::string_view rows[] = {"initialize NVML", "NVML error", "nvmlInit"};
  return rows;
}

}  // namespace gpuprep
