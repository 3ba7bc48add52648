#include "logs/signatures.h"

// clang-format off
namespace gpuprep {
namespace {

using enum FindingId;
using enum Weight;

std::vector<Signature> loader_signatures() {
  constexpr std::string_view glibc = "glibc";
  const Causes unloaded{library_not_on_path, library_missing, library_wrong_major, mixed_cuda_packages};
  const Causes mixed{library_shadowed, mixed_cuda_packages, frameworks_conflict, library_too_old};
  const Causes damaged{library_corrupt, container_without_gpu};
  return {
      {glibc, evidence, "cannot open shared object", unloaded, Detail::library_before},
      {glibc, evidence, "error while loading shared libraries", unloaded, Detail::library_after},
      {"Python", symptom, "ImportError: libcu", unloaded, Detail::library_after},
      {"ld", evidence, "cannot find -lcuda", {library_not_on_path, wsl_libcuda, container_without_gpu}},
      {"ldconfig", evidence, "libcu?is empty, not checked", damaged},
      {"ldconfig", evidence, "libnv?is empty, not checked", damaged},
      {"ldd", evidence, "libcu?not found", unloaded, Detail::library_after},
      {"ldd", evidence, "libnv?not found", unloaded, Detail::library_after},
      {glibc, proof, "file too short", damaged},
      {glibc, proof, "invalid ELF header", {library_corrupt}},
      {glibc, proof, "cannot read file data", {library_corrupt}},
      {glibc, proof, "ELF load command", {library_corrupt}},
      {glibc, proof, "wrong ELF class", {library_corrupt, library_shadowed}},
      {glibc, evidence, "failed to map segment from shared object", {library_corrupt, installation_broken}},
      {glibc, proof, "GLIBCXX_3.4.#not found", {libstdcxx_too_old}},
      {glibc, proof, "CXXABI_1.3.#not found", {libstdcxx_too_old}},
      {glibc, evidence, "version `GLIBC_#not found", {installation_broken}},
      {glibc, proof, "version `libcu?not found", {library_wrong_major, library_shadowed}},
      {glibc, proof, "version `libnv?not found", {library_wrong_major, library_shadowed}},
      {glibc, proof, "with link time reference", mixed},
      {glibc, proof, "not defined in file lib", mixed, Detail::library_before},
      {glibc, evidence, "no version information available",
       {library_wrong_major, library_shadowed}, Detail::library_before},
      {glibc, proof, "undefined symbol: __nvJitLink", mixed},
      {glibc, proof, "undefined symbol: nvJitLink", mixed},
      {glibc, proof, "undefined symbol: nccl", mixed},
      {glibc, proof, "undefined symbol: nvrtc", mixed},
      {glibc, proof, "undefined symbol: nvshmem", mixed},
      {glibc, proof, "undefined symbol: cuda", mixed},
      {glibc, proof, "undefined symbol: cudnn", mixed},
      {glibc, proof, "undefined symbol: cublas", mixed},
      {glibc, proof, "undefined symbol: cusparse", mixed},
      {glibc, proof, "undefined symbol: cupti", mixed},
      {glibc, proof, "undefined symbol: cuGetProcAddress", {driver_too_old, driver_stub}},
      {glibc, proof, "undefined symbol: cuTensorMap", {driver_too_old, driver_stub}},
      {glibc, proof, "undefined symbol: nvml", {driver_too_old, driver_stub}},
      {glibc, proof, "undefined symbol: _Z#cudnn", mixed},
      {glibc, evidence, "undefined symbol: _ZN#c10", {installation_broken, library_shadowed}},
      {glibc, evidence, "undefined symbol: _ZN2at", {installation_broken, library_shadowed}},
      {glibc, evidence, "undefined symbol: _ZN#tensorflow", {installation_broken, library_shadowed}},
      {glibc, evidence, "undefined symbol: iJIT_", {installation_broken}},
      {glibc, evidence, "undefined symbol", mixed, Detail::library_before},
      {"Python", proof, "No module named 'tensorflow'", {no_framework}, Detail::whole_name},
      {"Python", proof, "No module named 'torch'", {no_framework}, Detail::whole_name},
      {"Python", proof, "No module named 'jax'", {no_framework}, Detail::whole_name},
      {"Python", proof, "No module named 'onnxruntime'", {no_framework}, Detail::whole_name},
      {"Python", evidence, "No module named 'jaxlib'", {installation_broken}, Detail::whole_name},
      {"NumPy", evidence, "compiled using NumPy 1.x cannot be run", {installation_broken}},
      {"pip", evidence, "does not provide the extra 'cuda", {cpu_only_build}},
      {"pip", evidence, "does not provide the extra 'and-cuda", {cpu_only_build, library_missing}},
      {"pip", evidence, "requires nvidia-*but you have nvidia-", {frameworks_conflict, mixed_cuda_packages}},
      {"pip", evidence, "depends on nvidia-*depends on nvidia-", {frameworks_conflict}},
  };
}

std::vector<Signature> cuda_library_signatures() {
  const Causes unloaded{library_not_on_path, library_missing, library_shadowed, mixed_cuda_packages};
  const Causes no_handle{memory_exhausted, library_shadowed, driver_too_old, mixed_cuda_packages};
  const Causes mixed{library_shadowed, mixed_cuda_packages, frameworks_conflict};
  const Causes failed_run{gpu_arch_unsupported, memory_exhausted, library_shadowed, kernel_error};
  return {
      {"cuDNN", symptom, "Could not load library libcu", unloaded},
      {"cuDNN", symptom, "Please make sure libcudnn", unloaded},
      {"cuDNN", evidence, "Could not load library cudnn", unloaded},
      {"cuDNN", evidence, "Could not locate cudnn", unloaded},
      {"cuDNN", evidence, "Could not locate zlibwapi", {library_missing}},
      {"cuDNN", evidence, "Unable to load any of {libcu", unloaded},
      {"cuDNN", evidence, "Cannot load symbol cu", unloaded},
      {"cuDNN", evidence, "Could not load symbol cu", mixed},
      {"cuDNN", evidence, "CUDNN_STATUS_NOT_INITIALIZED",
       {memory_exhausted, driver_too_old, library_shadowed, mixed_cuda_packages}},
      {"cuDNN", proof, "CUDNN_STATUS_ALLOC_FAILED", {memory_exhausted}},
      {"cuDNN", evidence, "CUDNN_STATUS_INTERNAL_ERROR", no_handle},
      {"cuDNN", proof, "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", {memory_exhausted}},
      {"cuDNN", proof, "CUDNN_STATUS_ARCH_MISMATCH", {gpu_arch_unsupported}},
      {"cuDNN", proof, "CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH", {gpu_arch_unsupported}},
      {"cuDNN", proof, "CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER", {driver_too_old}},
      {"cuDNN", proof, "CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART", mixed},
      {"cuDNN", proof, "CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE", unloaded},
      {"cuDNN", proof, "RUNTIME_PREREQUISITE_MISSING", unloaded},
      {"cuDNN", proof, "CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED", unloaded},
      {"cuDNN", proof, "CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH", mixed},
      {"cuDNN", proof, "CUDNN_STATUS_VERSION_MISMATCH", mixed},
      {"cuDNN", symptom, "CUDNN_STATUS_EXECUTION_FAILED", failed_run},
      {"cuDNN", symptom, "CUDNN_STATUS_MAPPING_ERROR", {kernel_error, gpu_arch_unsupported, memory_exhausted}},
      {"cuDNN", symptom, "CUDNN_STATUS_BAD_PARAM", {kernel_error, library_shadowed, cudnn_too_old}},
      // Without these first words it is mostly a warning that another plan was taken.
      {"cuDNN", symptom, "cuDNN error: CUDNN_STATUS_NOT_SUPPORTED", {kernel_error, memory_exhausted, cudnn_too_old}},
      {"cuDNN", symptom, "CUDNN_BACKEND_API_FAILED", {library_shadowed, gpu_arch_unsupported, cudnn_too_old}},
      {"cuDNN", symptom, "No execution plans support the graph", {library_shadowed, cudnn_too_old, library_missing}},
      {"cuDNN", evidence, "CUDNN failure 1:", no_handle, Detail::whole_name},
      {"cuDNN", evidence, "CUDNN failure 1001", no_handle},
      {"cuDNN", evidence, "CUDNN failure 4000", no_handle},
      {"cuDNN", evidence, "<unknown cudnn status: 5003", {gpu_arch_unsupported, library_shadowed}},
      {"cuDNN", evidence, "<unknown cudnn status: 100", mixed},
      {"cuBLAS", evidence, "CUBLAS_STATUS_NOT_INITIALIZED",
       {memory_exhausted, library_shadowed, kernel_error, driver_too_old}},
      {"cuBLAS", evidence, "the library was not initialized", no_handle},
      {"cuBLAS", proof, "CUBLAS_STATUS_ALLOC_FAILED", {memory_exhausted}},
      {"cuBLAS", proof, "the resource allocation failed", {memory_exhausted}},
      {"cuBLAS", proof, "CUBLAS_STATUS_ARCH_MISMATCH", {gpu_arch_unsupported}},
      {"cuBLAS", proof, "requires an architectural feature absent from the device", {gpu_arch_unsupported}},
      {"cuBLAS", symptom, "CUBLAS_STATUS_EXECUTION_FAILED", failed_run},
      {"cuBLAS", symptom, "CUBLAS_STATUS_INTERNAL_ERROR", failed_run},
      {"cuBLAS", symptom, "CUBLAS_STATUS_INVALID_VALUE", {library_shadowed, kernel_error}},
      {"cuBLAS", symptom, "CUBLAS_STATUS_NOT_SUPPORTED", {gpu_arch_unsupported, library_shadowed, kernel_error}},
      {"cuFFT", symptom, "CUFFT_INTERNAL_ERROR", {gpu_arch_unsupported, memory_exhausted, library_shadowed}},
      {"cuFFT", proof, "CUFFT_ALLOC_FAILED", {memory_exhausted}},
      {"cuSOLVER", symptom, "CUSOLVER_STATUS_INTERNAL_ERROR", no_handle},
      {"cuSOLVER", evidence, "CUSOLVER_STATUS_NOT_INITIALIZED", no_handle},
      {"cuSOLVER", proof, "CUSOLVER_STATUS_ALLOC_FAILED", {memory_exhausted}},
      {"cuSPARSE", evidence, "CUSPARSE_STATUS_NOT_INITIALIZED", no_handle},
      {"NVRTC", proof, "failed to open libnvrtc-builtins", unloaded},
      {"NVRTC", proof, "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE", unloaded},
  };
}

std::vector<Signature> nccl_signatures() {
  constexpr std::string_view nccl = "NCCL";
  const Causes start{nccl_startup};
  return {
      {nccl, proof, "Duplicate GPU detected", {visible_devices_invalid, mig, gpus_hidden, nccl_startup}},
      {nccl, evidence, "Multiple Ranks are using the same GPU", {visible_devices_invalid, mig, nccl_startup}},
      {nccl, proof, "no socket interface found", start},
      {nccl, proof, "NET/Socket : no interface found", start},
      {nccl, proof, "No usable listening interface found", start},
      {nccl, proof, "Error while#shared memory segment", start},
      {nccl, proof, "failed to extend /dev/shm/nccl", start},
      {nccl, evidence, "Call to ibv_*failed", start},
      {nccl, evidence, "socketStartConnect: Connect to", start},
      {nccl, evidence, "socketPollConnect", start},
      {nccl, evidence, "P2P is disabled between NVLINK connected GPUs", {fabric_manager, nccl_startup}},
      {nccl, evidence, "Failed to bind NVLink SHARP", {fabric_manager, nccl_startup}},
      {nccl, evidence, "Failed to open libnvidia-ml.so", {container_without_gpu, driver_not_loaded}},
      {nccl, evidence, "Failed to find CUDA library", {container_without_gpu, wsl_libcuda, driver_not_loaded}},
      {nccl, evidence, "WARN Cuda failure#initialization error", {fabric_manager, fork_after_init, nccl_startup}},
      {nccl, symptom, "ncclCommInitRank failed", start},
      {nccl, symptom, "NCCL error: internal error", start},
      {nccl, symptom, "ncclSystemError", start},
      {nccl, symptom, "unhandled system error", start},
      {nccl, symptom, "ncclInternalError", start},
      {nccl, symptom, "ncclRemoteError", start},
      {nccl, symptom, "ncclInvalidUsage", {visible_devices_invalid, nccl_startup}},
      {nccl, symptom, "NCCL error*invalid usage", {visible_devices_invalid, nccl_startup}},
      {nccl, symptom, "ncclUnhandledCudaError", {driver_too_old, mixed_cuda_packages, memory_exhausted, nccl_startup}},
      {nccl, symptom, "unhandled cuda error", {driver_too_old, mixed_cuda_packages, memory_exhausted, nccl_startup}},
  };
}

std::vector<Signature> driver_signatures() {
  constexpr std::string_view smi = "nvidia-smi";
  constexpr std::string_view kernel = "the kernel module";
  constexpr std::string_view toolkit = "NVIDIA Container Toolkit";
  return {
      {"CUDA", evidence, "CUDA error", {}, Detail::cuda_number},
      {"CUDA", evidence, "CUDA error code", {}, Detail::cuda_number},
      {"CUDA", evidence, "CUDA failure", {}, Detail::cuda_number},
      {"CUDA", evidence, "CUDA runtime error", {}, Detail::cuda_number},
      {"CUDA", evidence, "CUDA driver error", {}, Detail::cuda_number},
      {"CUDA", evidence, "CUDA initialization failure with error", {}, Detail::cuda_number},
      {"CUDA", evidence, "cudaGetDeviceCount returned", {}, Detail::cuda_number},
      {"CUDA", evidence, "cudaGetDeviceCount failed", {}, Detail::cuda_number},
      {"CUDA", evidence, "Call to cuInit results in", {}, Detail::cuda_number},
      {"CUDA", evidence, "cuInit returned", {}, Detail::cuda_number},
      {"CUDA", evidence, "cuInit(0) returned", {}, Detail::cuda_number},
      {"CUDA", evidence, "cuInit failed", {}, Detail::cuda_number},
      {"CUDA", evidence, "cuInit failed with error", {}, Detail::cuda_number},
      {"CUDA", evidence, "cuInit failed with error code", {}, Detail::cuda_number},
      {"CUDA", evidence, "cuInit(0) failed: Unknown CUDA error", {}, Detail::cuda_number},
      {"CUDA", evidence, "cuInit err", {}, Detail::cuda_number},
      {"CUDA", evidence, "err == cudaSuccess", {}, Detail::cuda_number},
      {"CUDA", evidence, "error == cudaSuccess", {}, Detail::cuda_number},
      {"CUDA", proof, "error: no kernel image", {gpu_arch_unsupported}},
      {"NVML", evidence, "NVML error", {}, Detail::nvml_number},
      {"NVML", evidence, "nvmlInit returned", {}, Detail::nvml_number},
      {"NVML", evidence, "nvmlInit failed", {}, Detail::nvml_number},
      {"NVML", evidence, "nvmlInit_v2 err", {}, Detail::nvml_number},
      {"NVML", symptom, "Failed to initialize NVML", {driver_mismatch, driver_not_loaded, container_without_gpu}},
      {"NVML", proof, "You should always run with libnvidia-ml.so that is installed", {driver_stub}},
      {smi, proof, "communicate with the NVIDIA driver", {driver_not_loaded}},
      {smi, evidence, "NVIDIA-SMI has failed", {driver_not_loaded}},
      {smi, evidence, "couldn't find libnvidia-ml.so", {container_without_gpu, driver_not_loaded, wsl_libcuda}},
      {smi, evidence, "Command 'nvidia-smi' not found", {driver_not_loaded, container_without_gpu, no_gpu}},
      {smi, evidence, "No devices were found", {driver_unresponsive, driver_not_loaded, gpus_hidden}},
      {smi, proof, "Unable to determine the device handle for", {driver_unresponsive}},
      {smi, evidence, "nvidia-smi: command not found", {driver_not_loaded, container_without_gpu, no_gpu}},
      {smi, evidence, "nvidia-smi: not found", {driver_not_loaded, container_without_gpu, no_gpu}},
      {smi, evidence, "nvidia-smi: executable file not found", {container_without_gpu, driver_not_loaded}},
      {smi, evidence, "No such file or directory: 'nvidia-smi", {driver_not_loaded, container_without_gpu, no_gpu}},
      {kernel, proof, "NVIDIA driver is not loaded", {driver_not_loaded}},
      {kernel, proof, "API mismatch: the NVIDIA kernel module", {driver_mismatch}},
      {kernel, evidence, "/proc/driver/nvidia#No such file", {driver_not_loaded, no_gpu, container_without_gpu}},
      {toolkit, evidence, "custom device /dev/nvidia#no such file", {driver_not_loaded, uvm_unavailable}},
      {smi, proof, "could not open the device file /dev/nvidia", {device_permissions, driver_not_loaded}},
      {smi, proof, "/dev/nvidia#Permission denied", {device_permissions}},
      {kernel, proof, "NVRM: API mismatch", {driver_mismatch}},
      {kernel, proof, "has fallen off the bus", {driver_unresponsive}},
      {kernel, proof, "RmInitAdapter failed", {driver_unresponsive, driver_not_loaded}},
      {kernel, evidence, "NVRM: Xid", {driver_unresponsive, kernel_error}},
      {kernel, proof, "NVIDIA probe routine was not called", {driver_not_loaded}},
      {"modprobe", proof, "could not insert 'nvidia", {driver_not_loaded}},
      {"modprobe", proof, "could not insert 'nvidia_#uvm", {uvm_unavailable}},
      {"modprobe", proof, "Module nvidia not found", {driver_not_loaded}},
      {"modprobe", proof, "Module nvidia-uvm not found", {uvm_unavailable}},
      {"modprobe", proof, "nvidia-uvm#No such file", {uvm_unavailable}},
      {"Fabric Manager", proof, "fabric manager NVIDIA GPU driver interface version", {fabric_manager}},
      {"Fabric Manager", proof, "Failed to start NVIDIA fabric manager", {fabric_manager}},
      {"Fabric Manager", proof, "nvidia-fabricmanager.service: Failed", {fabric_manager}},
      {toolkit, proof, "no known GPU vendor found", {container_without_gpu}},
      {toolkit, proof, "could not select device driver", {container_without_gpu}},
      {toolkit, proof, "Unknown runtime specified nvidia", {container_without_gpu}},
      {toolkit, proof, "runtime name: nvidia", {container_without_gpu}},
      {toolkit, proof, "unresolvable CDI devices", {container_without_gpu}},
      {toolkit, proof, "unsatisfied condition: cuda>=", {driver_too_old}},
      {toolkit, proof, "WSL environment detected but no adapters", {driver_not_loaded, no_gpu}},
      {toolkit, evidence, "nvidia-container-cli: device error", {visible_devices_invalid, driver_unresponsive}},
      {toolkit, symptom, "nvidia-container-cli: initialization error", {driver_not_loaded, container_without_gpu}},
      {"NVIDIA's images", proof, "The NVIDIA Driver was not detected", {container_without_gpu, driver_not_loaded}},
      {"NVIDIA's images", evidence, "is present, but CUDA failed to initialize",
       {driver_mismatch, uvm_unavailable, fabric_manager, mig}},
      {"NVIDIA's images", evidence, "was built for NVIDIA Driver Release*but version", {driver_too_old}},
      {"NVIDIA's images", proof, "compatibility mode is UNAVAILABLE", {driver_too_old, driver_compat}},
      {"Apptainer", evidence, "Could not find any nv files on this host",
       {driver_not_loaded, no_gpu, container_without_gpu}},
  };
}

std::vector<Signature> clue_signatures() {
  return {
      {"WSL", clue, "/usr/lib/wsl", {wsl_libcuda}},
      {"WSL", clue, "microsoft-standard", {wsl_libcuda}},
      {"WSL", clue, "/mnt/c/Users", {wsl_libcuda}},
      {"Docker", clue, "docker run", {container_without_gpu}},
      {"Docker", clue, "/usr/local/nvidia/lib", {container_without_gpu}},
      {"Apptainer", clue, ".singularity.d", {container_without_gpu}},
      {"CUDA", clue, "lib64/stubs", {driver_stub}},
      {"CUDA", clue, "lib/stubs", {driver_stub}},
      {"CUDA", clue, "/usr/local/cuda#compat", {driver_compat}},
      {"CUDA", clue, "CUDA_VISIBLE_DEVICES=MIG", {mig}},
      {"CUDA", clue, "CUDA_VISIBLE_DEVICES=NoDevFiles", {gpus_hidden}},
      {"nvidia-smi", clue, "E. Process", {exclusive_mode}, Detail::whole_name},
      {"nvidia-smi", clue, "Exclusive_Process", {exclusive_mode}},
      {"nvidia-smi", clue, "MIG devices:", {mig}},
      {"CUDA", clue, "cuda-compat", {driver_compat}},
      {"Slurm", clue, "slurmstepd", {gpus_hidden}},
      {"Slurm", clue, "srun: error", {gpus_hidden}},
      {"Python", clue, "ForkPoolWorker", {fork_after_init}},
      {"Python", clue, "popen_fork", {fork_after_init}},
      {"PyTorch", clue, "in DataLoader worker process", {fork_after_init}},
  };
}

}  // namespace

std::vector<Signature> system_signatures() {
  std::vector<Signature> rows = loader_signatures();
  append(rows, cuda_library_signatures());
  append(rows, nccl_signatures());
  append(rows, driver_signatures());
  append(rows, clue_signatures());
  return rows;
}

std::vector<LibraryKind> library_kinds() {
  using enum LibraryKind::Loss;
  const Causes no_driver{container_without_gpu, driver_not_loaded, no_gpu, wsl_libcuda, library_not_on_path};
  return {
      {"libcuda.so.1", special, no_driver},
      // Only the driver's development link has this name, and WSL keeps it off the loader's path.
      {"libcuda.so", special, {wsl_libcuda, library_not_on_path, container_without_gpu}},
      {"libnvidia-", special, no_driver},
      {"libmkl", special, {installation_broken, library_missing}},
      // NCCL looks for plug-ins at every start.
      {"libnccl-", harmless},
      {"libcu"}, {"libnv"}, {"libnccl"}, {"libnpp"}, {"libtorch"}, {"libc10"}, {"libcaffe2"}, {"libtensorflow"},
      {"libonnxruntime"},
  };
}

std::span<const Alarm> alarms() {
  static constexpr Alarm rows[] = {
      {"error"}, {"exception"}, {"traceback"}, {"fatal"}, {"panic"}, {"failed"}, {"failure"}, {"cannot"}, {"can not"},
      {"could not"}, {"couldn't"}, {"unable to"}, {"not found"}, {"no such file"}, {"denied"}, {"refused"}, {"invalid"},
      {"unsupported"}, {"not supported"}, {"incompatible"}, {"mismatch"}, {"timed out"}, {"crashed"}, {"cancelled"},
      {"aborted"}, {"terminated"}, {"non-zero exit"}, {"kernel died"}, {"no space left"}, {"quota exceeded"},
      {"corrupted"}, {"double free"}, {"out of memory"}, {"critical:"},
      {"falling back to cpu"}, {"fall back to cpu"}, {"will not be used"}, {"unavailable"}, {"insufficient"},
      {"too old"}, {"undefined symbol"}, {"assertion"}, {"time limit"},
      {"segmentation fault", true}, {"core dumped", true}, {"killed", true}, {"oom-kill", true}, {"sigsegv", true},
      {"sigabrt", true}, {"sigkill", true}, {"illegal instruction", true}, {"floating point exception", true},
      {"terminate called", true}, {"bus error", true},
  };
  return rows;
}

}  // namespace gpuprep
// clang-format on
