#include "logs/signatures.h"

// clang-format off
namespace gpuprep {
namespace {

using enum FindingId;
using enum Weight;

/// cuDNN and cuBLAS allocate when a handle is made, so a full GPU looks like a broken installation.
Causes handle_not_made() {
  return {memory_exhausted, driver_too_old, library_shadowed, cudnn_too_old, mixed_cuda_packages};
}

std::vector<Signature> tensorflow_signatures() {
  constexpr std::string_view tf = "TensorFlow";
  const Causes unloaded{library_not_on_path, library_missing, library_wrong_major};
  return {
      {tf, evidence, "Cannot dlopen some GPU libraries", unloaded},
      {tf, symptom, "Skipping registering GPU devices", unloaded},
      {tf, evidence, "missing libraries mentioned above are installed properly if you would like to use GPU", unloaded},
      {tf, evidence, "Cannot dlopen all CUDA libraries", unloaded},
      {tf, evidence, "Could not load dynamic library", unloaded, Detail::library_after},
      {tf, evidence, "Could not dlopen library", unloaded, Detail::library_after},
      {tf, evidence, "Couldn't open CUDA library", unloaded, Detail::library_after},
      {tf, evidence, "Could not load dynamic library 'nvcuda", {driver_not_loaded, no_gpu}},
      {tf, symptom, "Could not find cuda drivers on your machine",
       {no_gpu, library_not_on_path, library_missing, driver_not_loaded, container_without_gpu}},
      {tf, symptom, "Ignore above cudart dlerror", {no_gpu, library_missing, library_not_on_path}},
      {tf, symptom, "Error loading CUDA libraries", unloaded},
      {tf, symptom, "failed call to cuInit", cuda_has_no_device()},
      {tf, evidence, "cuInit: UNKNOWN ERROR", {}, Detail::cuda_number},
      {tf, evidence, "cuInit: UNKNOWN ERROR (-1)", {driver_not_loaded, container_without_gpu, no_gpu, driver_stub}},
      {tf, evidence, "cuInit: CUresult(-1)", {driver_not_loaded, container_without_gpu, no_gpu, driver_stub}},
      {tf, evidence, "cuInit: CUresult", {}, Detail::cuda_number},
      {tf, clue, "form for driver version; got", {driver_stub}},
      {tf, evidence, "/proc/driver/nvidia/version does not exist", {driver_not_loaded, no_gpu, container_without_gpu}},
      {tf, evidence, "/dev/nvidia0 does not exist", {container_without_gpu, no_gpu, driver_not_loaded}},
      {tf, proof, "cannot find working devices in this configuration", {driver_mismatch, driver_compat}},
      {tf, evidence, "kernel driver does not appear to be running", {driver_not_loaded, no_gpu, container_without_gpu}},
      {tf, evidence, "no NVIDIA GPU device is present", {container_without_gpu, no_gpu, driver_not_loaded}},
      {tf, proof, "does not match DSO version", {driver_mismatch, driver_compat}},
      {tf, evidence, "unable to find libcuda.so DSO loaded",
       {container_without_gpu, driver_not_loaded, driver_stub, wsl_libcuda}},
      {tf, clue, "kernel version seems to match DSO",
       {gpus_hidden, visible_devices_invalid, uvm_unavailable, device_permissions}},
      {tf, proof, "this hides all GPUs from CUDA", {gpus_hidden}},
      {tf, proof, "CUDA_VISIBLE_DEVICES is set to an empty string", {gpus_hidden}},
      {tf, evidence, "Ignoring visible gpu device", {gpu_arch_unsupported, gpu_ignored, device_order}},
      {tf, proof, "with Cuda compute capability#The minimum", {gpu_arch_unsupported}},
      {tf, proof, "The supported AMDGPU versions are", {gpu_arch_unsupported}},
      {tf, proof, "The minimum required Cuda capability is", {gpu_arch_unsupported}},
      {tf, proof, "TF_MIN_GPU_MULTIPROCESSOR_COUNT", {gpu_ignored}},
      {tf, proof, "The minimum required count is", {gpu_ignored}},
      {tf, proof, "was not built with CUDA kernel binaries compatible", {gpu_arch_unsupported}},
      {tf, proof, "Physical devices cannot be modified", {configured_too_late}},
      {tf, proof, "Visible devices cannot be modified", {configured_too_late}},
      {tf, proof, "Virtual devices cannot be modified", {configured_too_late}},
      {tf, proof, "Logical devices cannot be modified", {configured_too_late}},
      {tf, proof, "Cannot set memory growth on device when virtual devices", {configured_too_late}},
      {tf, proof, "parallelism cannot be modified after", {configured_too_late}},
      {tf, proof, "at program startup*GPUs have been initialized", {configured_too_late}},
      {tf, proof, "Collective ops must be configured at program startup", {configured_too_late}},
      {tf, proof, "is being mapped to multiple", {configured_too_late}},
      {tf, proof, "Memory growth cannot differ between GPU devices", {configured_too_late}},
      {tf, proof, "visible_device_list' listed an invalid", {visible_devices_invalid, gpus_hidden}},
      {tf, proof, "visible_device_list contained a duplicate", {visible_devices_invalid}},
      {tf, proof, "Could not parse entry in 'visible_device_list", {visible_devices_invalid}},
      {tf, proof, "OOM when allocating tensor", {memory_exhausted}},
      {tf, evidence, "ran out of memory trying to allocate", {memory_exhausted}},
      {tf, evidence, "Dst tensor is not initialized", {memory_exhausted}},
      {tf, evidence, "ResourceExhaustedError*failed to allocate memory", {memory_exhausted}},
      {tf, evidence, "Failed to get convolution algorithm", {memory_exhausted, cudnn_too_old, library_wrong_major}},
      {tf, evidence, "No algorithm worked!", {memory_exhausted, cudnn_too_old}},
      {tf, symptom, "DNN library is not found",
       {cudnn_too_old, library_not_on_path, library_missing, memory_exhausted}},
      {tf, symptom, "Fail to find the dnn implementation", handle_not_made()},
      {tf, symptom, "GEMM launch failed", {memory_exhausted, gpu_arch_unsupported}},
      {tf, symptom, "using StreamExecutor without BLAS support", handle_not_made()},
      {tf, symptom, "Failed to initialize BLAS support", handle_not_made()},
      {tf, symptom, "cuDNN launch failure", handle_not_made()},
      {tf, symptom, "Could not satisfy explicit device specification", sees_no_gpu()},
      {tf, symptom, "but available devices are*device:CPU", sees_no_gpu()},
      {tf, evidence, "No OpKernel was registered to support Op 'Cudnn", sees_no_gpu()},
      {tf, evidence, "No OpKernel was registered to support Op 'Nccl", sees_no_gpu()},
      {tf, symptom, "Registered devices: [CPU], Registered kernels: device='GPU", sees_no_gpu()},
      {tf, symptom, "Registered devices: [CPU, XLA_CPU], Registered kernels: device='GPU", sees_no_gpu()},
      {tf, symptom, "Cannot assign a device for operation*device:GPU", sees_no_gpu()},
      {tf, symptom, "Device mapping: no known devices", sees_no_gpu()},
      {tf, symptom, "only supports NHWC", sees_no_gpu()},
      {tf, symptom, "only supports the NHWC tensor format on the CPU", sees_no_gpu()},
      {tf, symptom, "No GPU devices available on machine", sees_no_gpu()},
      {tf, symptom, "Not enough GPU hardware devices available", sees_no_gpu()},
      {tf, symptom, "There are non-GPU devices in `tf.distribute.Strategy", sees_no_gpu()},
      {tf, symptom, "because this machine does not have a GPU", sees_no_gpu()},
      {tf, evidence, "Could not find 'cud?dll", unloaded},
      {tf, evidence, "probably because cuDNN failed to initialize",
       {memory_exhausted, cudnn_too_old, library_wrong_major}},
      {tf, symptom, "Check failed: stream->parent()->GetConvolveAlgorithms", handle_not_made()},
      {tf, symptom, "Attempting to perform BLAS operation", handle_not_made()},
      {tf, symptom, "No DNN in stream executor", {cudnn_too_old, memory_exhausted, library_shadowed}},
      {tf, symptom, "No DNN support for stream", {cudnn_too_old, memory_exhausted, library_shadowed}},
      {tf, symptom, "No BLAS support for stream", handle_not_made()},
      {tf, evidence, "will be jit-compiled from PTX", {gpu_arch_unsupported}},
      {tf, evidence, "cudaGetErrorString symbol not found", unloaded},
      {tf, evidence, "Could not dlopen DSO", unloaded, Detail::library_after},
      {tf, evidence, "Unable to load cu#DSO", unloaded},
      {tf, evidence, "CUPTI could not be loaded", unloaded},
      {tf, evidence, "cuCtxSetCurrent*(0 vs. 216)", {exclusive_mode}},
      {tf, evidence, "cuCtxSetCurrent*(0 vs. 3)", {fork_after_init}},
      {tf, evidence, "failed with 'CUDA_ERROR_INVALID_HANDLE", {gpu_arch_unsupported, driver_too_old}},
      {tf, evidence, "bytes) from device", {memory_exhausted}},
      {tf, evidence, "ResourceExhaustedError: Graph execution error", {memory_exhausted}},
      {tf, symptom, "GEMV launch failed", {memory_exhausted, gpu_arch_unsupported}},
      {tf, symptom, "GEMMBatched launch failed", {memory_exhausted, gpu_arch_unsupported}},
      {tf, symptom, "Failed to create session", {memory_exhausted, exclusive_mode, driver_too_old}},
      {tf, symptom, "device:GPU:#unknown device", {visible_devices_invalid, gpus_hidden, library_not_on_path}},
      {tf, symptom, "Could not satisfy device specification*device:GPU", sees_no_gpu()},
      {tf, symptom, "Some requested devices in `tf.distribute.Strategy` are not visible", sees_no_gpu()},
      {tf, symptom, "Failed to load the native TensorFlow runtime", {library_missing, installation_broken}},
      {tf, symptom, "JIT compilation failed", {xla_toolchain_missing, ptxas_shadowed}},
      {tf, symptom, "Generating device code failed", {xla_toolchain_missing, ptxas_shadowed}},
  };
}

std::vector<Signature> xla_signatures() {
  constexpr std::string_view xla = "XLA";
  const Causes no_tool{xla_toolchain_missing};
  const Causes old_tool{ptxas_shadowed, gpu_arch_unsupported};
  return {
      {xla, proof, "Loaded runtime CuDNN library", {cudnn_too_old, library_shadowed, library_wrong_major}},
      {xla, proof, "CuDNN library needs to have matching major",
       {cudnn_too_old, library_shadowed, library_wrong_major}},
      {xla, evidence, "Could not create cudnn handle", handle_not_made()},
      {xla, evidence, "error before creating cudnn handle", {driver_too_old, memory_exhausted, library_shadowed}},
      {xla, evidence, "failed to create cublas handle", handle_not_made()},
      {xla, evidence, "failed to create cuSolver", handle_not_made()},
      {xla, symptom, "DNN library initialization failed",
       {cudnn_too_old, memory_exhausted, library_shadowed, mixed_cuda_packages, driver_too_old}},
      {xla, symptom, "dnn_support != nullptr", {cudnn_too_old, memory_exhausted, library_shadowed, library_missing}},
      {xla, symptom, "dnn != nullptr", {cudnn_too_old, memory_exhausted, library_shadowed, library_missing}},
      {xla, symptom, "Possibly insufficient driver version", {driver_too_old, memory_exhausted}},
      // A second process is told that the device does not exist.
      {xla, proof, "cuDevicePrimaryCtxRetain: CUDA_ERROR_INVALID_DEVICE", {exclusive_mode}},
      {xla, proof, "cuCtxCreate: CUDA_ERROR_INVALID_DEVICE", {exclusive_mode}},
      {xla, evidence, "Invalid device ordinal value", {visible_devices_invalid, gpus_hidden, configured_too_late}},
      {xla, evidence, "Disable cuda_malloc_async or update your CUDA driver", {driver_too_old}},
      {xla, evidence, "nodes require CUDA driver version", {driver_too_old}},
      {xla, proof, "libdevice not found", no_tool},
      {xla, proof, "Can't find libdevice", no_tool},
      {xla, proof, "libdevice is required by this HLO module", no_tool},
      {xla, proof, "Couldn't invoke ptxas", no_tool},
      {xla, proof, "Couldn't get ptxas", no_tool},
      {xla, proof, "Can't find ptxas", no_tool},
      {xla, proof, "Couldn't find ptxas", no_tool},
      {xla, proof, "Failed to launch ptxas", no_tool},
      {xla, proof, "Couldn't find a suitable version of", {xla_toolchain_missing, ptxas_shadowed}},
      {xla, proof, "No PTX compilation provider is available", no_tool},
      {xla, proof, "Couldn't invoke nvlink", no_tool},
      {xla, evidence, "Relying on driver to perform ptx compilation", {xla_toolchain_missing, ptxas_shadowed}},
      {xla, evidence, "Start cannot spawn child process", no_tool},
      {xla, evidence, "Searched for CUDA in the following directories", no_tool},
      {xla, proof, "Invoking ptxas with version", {ptxas_shadowed}},
      {xla, proof, "miscompile certain edge cases around clamping", {ptxas_shadowed}},
      {xla, proof, "is known to miscompile XLA code", {ptxas_shadowed}},
      {xla, proof, "Failed to launch nvlink", no_tool},
      {xla, evidence, "nvlink exited with non-zero error code", old_tool},
      {xla, evidence, "nvlink is not available", no_tool},
      {xla, evidence, "Falling back to the CUDA driver for PTX compilation", {ptxas_shadowed, xla_toolchain_missing}},
      {xla, evidence, "Failed to compile generated PTX with ptxas", {xla_toolchain_missing, ptxas_shadowed}},
      {xla, evidence, "libdevice.10.bc#not found", no_tool},
      {xla, evidence, "ptxas: command not found", no_tool},
      {xla, proof, "You are using ptxas", {ptxas_shadowed}},
      {xla, proof, "has a bug that we think can affect XLA", {ptxas_shadowed}},
      {xla, proof, "ptxas does not support CC", old_tool},
      {xla, proof, "ptxas too old", old_tool},
      {xla, evidence, "ptxas exited with non-zero error code", old_tool},
      {xla, evidence, "ptxas returned an error during compilation", old_tool},
      {"ptxas", proof, "Unsupported .version#current version is", {ptxas_shadowed, driver_too_old}},
      {"ptxas", proof, "is not defined for option 'gpu-name", old_tool},
      {"ptxas", symptom, "Ptx assembly aborted due to errors", old_tool},
      {"nvJitLink", proof, "may need newer version of nvJitLink", {library_shadowed, library_too_old}},
      {"LLVM", proof, "PTX version#does not support target", {gpu_arch_unsupported, ptxas_shadowed}},
      {xla, symptom, "Could not find the corresponding function",
       {ptxas_shadowed, gpu_arch_unsupported, driver_too_old}},
      {"nvlink", proof, "newer than toolkit", {ptxas_shadowed}},
      {"nvcc", proof, "Unsupported gpu architecture", {gpu_arch_unsupported, ptxas_shadowed}},
      {"LLVM", evidence, "is not a recognized processor for this target", {gpu_arch_unsupported}},
      {xla, evidence, "Unknown compute capability", {gpu_arch_unsupported}},
      {xla, evidence, "driver's CUDA version is#which is older", {driver_too_old}},
      {xla, evidence, "older than the ptxas CUDA version", {driver_too_old}},
      {xla, evidence, "older than the PTX compiler version", {driver_too_old}},
      {xla, symptom, "No reference output found", {gpu_arch_unsupported, memory_exhausted, library_shadowed}},
      {xla, symptom, "Failed to determine best cudnn convolution algorithm",
       {memory_exhausted, gpu_arch_unsupported, library_shadowed}},
      {xla, evidence, "Out of memory while trying to allocate", {memory_exhausted}},
      {xla, evidence, "RESOURCE_EXHAUSTED: Out of memory", {memory_exhausted}},
      {xla, evidence, "RESOURCE_EXHAUSTED: Failed to allocate", {memory_exhausted}},
      {xla, evidence, "no supported devices found for platform CUDA",
       {memory_exhausted, exclusive_mode, gpu_arch_unsupported}},
      {xla, evidence, "No visible GPU devices", cuda_has_no_device()},
      {xla, symptom, "failed initializing StreamExecutor for CUDA device", {memory_exhausted, exclusive_mode}},
      {xla, symptom, "Failed to load in-memory CUBIN", {gpu_arch_unsupported, driver_too_old, memory_exhausted}},
      {xla, symptom, "could not retrieve CUDA device count", {fork_after_init, driver_unresponsive}},
      // Its stub for a cuDNN that did not load answers CUDNN_STATUS_INTERNAL_ERROR, as a full GPU does.
      {xla, proof, "Failed to determine cuDNN version", {library_not_on_path, library_missing, library_wrong_major}},
  };
}

std::vector<Signature> jax_signatures() {
  constexpr std::string_view jax = "JAX";
  const Causes unloaded{library_shadowed, library_missing, library_not_on_path, mixed_cuda_packages};
  const Causes outdated{library_shadowed, library_too_old, mixed_cuda_packages};
  const Causes no_plugin{cpu_only_build, installation_broken};
  return {
      {jax, evidence, "CUDA-enabled jaxlib is not installed", {cpu_only_build}},
      {jax, evidence, "An NVIDIA GPU may be present on this machine", {cpu_only_build}},
      {jax, symptom, "No GPU/TPU found", sees_no_gpu()},
      {jax, evidence, "Unable to load cu#Is it installed", unloaded},
      {jax, evidence, "Unable to load cuSPARSE", unloaded},
      {jax, evidence, "The cu#library was not found", unloaded},
      {jax, proof, "Outdated#installation found", outdated},
      {jax, proof, "Outdated cuDNN installation found", {cudnn_too_old, library_shadowed}},
      {jax, proof, "Found cu#version#but JAX was built against", outdated},
      {jax, proof, "Found cuDNN version#but JAX was built against",
       {cudnn_too_old, frameworks_conflict, library_shadowed}},
      {jax, proof, "Found CUDA version#but JAX was built against", {library_shadowed, library_too_old, driver_too_old}},
      {jax, proof, "had a binary backward-compatibility issue", {cudnn_too_old}},
      {jax, proof, "had an issue that caused some multi-GPU", {cudnn_too_old}},
      {jax, symptom, "Unable to use CUDA because of the following issues", unloaded},
      {jax, symptom, "CUDA backend failed to initialize", unloaded},
      {jax, symptom, "Unable to initialize backend 'cuda'", sees_no_gpu()},
      {jax, symptom, "Unable to initialize backend 'gpu'", sees_no_gpu()},
      {jax, evidence, "backend 'cuda': module 'jaxlib*has no attribute", no_plugin},
      {jax, evidence, "Could not find registered platform with name: \"cuda", no_plugin},
      {jax, evidence, "Backend 'cuda' is not in the list of known backends", no_plugin},
      {jax, symptom, "requested, but no platforms that are instances of", sees_no_gpu()},
      {jax, symptom, "Unknown backend cuda", sees_no_gpu()},
      {jax, symptom, "Unknown backend gpu", sees_no_gpu()},
      {jax, symptom, "Backend 'cuda' failed to initialize", sees_no_gpu()},
      {jax, evidence, "Backend 'cuda' failed to initialize: module 'jaxlib", no_plugin},
      {jax, evidence, "GetVersion(#&version) failed", unloaded},
      {jax, evidence, "cuBlas internal error", handle_not_made()},
      {jax, symptom, "Jax plugin configuration error", {installation_broken, library_missing, mixed_cuda_packages}},
      {jax, proof, "is not compatible with the installed jaxlib version", {installation_broken}},
      {jax, proof, "but this version of jax requires version", {installation_broken}},
      {jax, proof, "PJRT_Api already exists for device type cuda", {mixed_cuda_packages}},
      {jax, evidence, "Mismatched PJRT plugin", {installation_broken}},
      {jax, proof, "config should be updated before backends are initialized", {configured_too_late}},
      {jax, proof, "must be called before any JAX", {configured_too_late}},
      {jax, evidence, "os.fork() is incompatible with multithreaded code", {fork_after_init}},
      {jax, evidence, "cuSolver internal error", handle_not_made()},
  };
}

std::vector<Signature> pytorch_signatures() {
  constexpr std::string_view torch = "PyTorch";
  const Causes wrong_card{gpu_arch_unsupported};
  const Causes out_of_range{visible_devices_invalid, configured_too_late, gpus_hidden, mig};
  return {
      {torch, proof, "not compiled with CUDA", {cpu_only_build}},
      {torch, proof, "PyTorch is not linked with support for cuda", {cpu_only_build}},
      {torch, evidence, "Cannot initialize CUDA without ATen_cuda", {cpu_only_build}},
      {torch, evidence, "has no attribute '_cuda_", {cpu_only_build}},
      {torch, evidence, "doesn't have NCCL built in", {cpu_only_build}},
      {torch, evidence, "with arguments from the 'CUDA' backend", {cpu_only_build, installation_broken}},
      {torch, evidence, "Not compiled with GPU support", {cpu_only_build}},
      {torch, evidence, "Found no NVIDIA driver", {container_without_gpu, driver_not_loaded, no_gpu, wsl_libcuda}},
      {torch, proof, "driver on your system is too old", {driver_too_old}},
      {torch, evidence, "CUDA driver initialization failed",
       {driver_not_loaded, container_without_gpu, fork_after_init, driver_mismatch, fabric_manager, uvm_unavailable}},
      // It blames the mask, but it is printed for code 999 alone.
      {torch, evidence, "CUDA unknown error",
       {uvm_unavailable, driver_unresponsive, configured_too_late, driver_mismatch}},
      {torch, evidence, "No CUDA GPUs are available", cuda_has_no_device()},
      {torch, evidence, "already set an error. Error", {}, Detail::cuda_number},
      {torch, symptom, "Unexpected error from cudaGetDeviceCount", {driver_error, driver_mismatch}},
      {torch, symptom, "Can't initialize NVML",
       {container_without_gpu, driver_mismatch, driver_not_loaded, device_permissions}},
      {torch, evidence, "nvmlInit_v2_() INTERNAL ASSERT FAILED", {driver_mismatch, container_without_gpu}},
      {torch, evidence, "NVML_SUCCESS == r INTERNAL ASSERT FAILED", {memory_exhausted, mig}},
      {torch, evidence, "Can't find nvmlDevice", {driver_too_old}},
      {torch, proof, "not compatible with the current PyTorch", wrong_card},
      {torch, proof, "PyTorch no longer supports this GPU", wrong_card},
      {torch, proof, "cuda capability supported by this", wrong_card},
      {torch, proof, "which is of compute capability (CC)", wrong_card},
      {torch, proof, "which is of cuda capability", wrong_card},
      {torch, proof, "is not compatible with devices with SM", wrong_card},
      {torch, proof, "too old to be supported by the triton GPU compiler", wrong_card},
      {torch, evidence, "invalid value for --gpu-architecture", wrong_card},
      {torch, proof, "re-initialize CUDA in forked", {fork_after_init}},
      {torch, proof, "cuDNN version incompatibility", {library_shadowed, cudnn_too_old, frameworks_conflict}},
      {torch, proof, "cuDNN version mismatch: PyTorch", {library_shadowed, cudnn_too_old, frameworks_conflict}},
      {torch, proof, "Allocator backend parsed at runtime", {configured_too_late}},
      {torch, proof, "CUDA used to build PyTorch: None", {cpu_only_build}},
      {torch, evidence, "Invalid device string: 'cuda", {visible_devices_invalid}},
      {torch, evidence, "CUDA_HOME environment variable is not set", {library_missing, cpu_only_build}},
      {torch, evidence, "cublas runtime error : resource allocation failed", {memory_exhausted}},
      {torch, evidence, "cublas runtime error : library not initialized", handle_not_made()},
      {torch, symptom, "the GPU program failed to execute", {gpu_arch_unsupported, library_shadowed, kernel_error}},
      {torch, symptom, "Cannot access accelerator device when none is available", sees_no_gpu()},
      {torch, proof, "CUDA out of memory", {memory_exhausted}},
      {torch, evidence, "device >= 0 && device < num_gpus", out_of_range},
      {torch, evidence, "is not visible (CUDA_VISIBLE_DEVICES", out_of_range},
      {torch, evidence, "THCudaCheck FAIL*error=3 : initialization",
       {fork_after_init, driver_unresponsive, fabric_manager}},
      {torch, evidence, "THCudaCheck FAIL*error=2 : out of memory", {memory_exhausted}},
      {torch, evidence, "THCudaCheck FAIL*unknown error", {uvm_unavailable, driver_unresponsive}},
      {torch, evidence, "THCudaCheck FAIL*error=11 : invalid argument", wrong_card},
      {torch, proof, "requires CUDA_VERSION >=", wrong_card},
      {torch, evidence, "Detected that PyTorch and torch#were compiled with",
       {mixed_cuda_packages, installation_broken}},
      {torch, symptom, "Attempting to deserialize object on a CUDA device", sees_no_gpu()},
      {torch, symptom, "No CUDA runtime is found", sees_no_gpu()},
      {torch, symptom, "Torch is not able to use GPU", sees_no_gpu()},
      {torch, symptom, "but no accelerator is found", sees_no_gpu()},
      {torch, evidence, "Invalid device id", out_of_range},
      {torch, evidence, "but torch.cuda.device_count() is", out_of_range},
      {torch, symptom, "torch.cuda.is_available() is False", sees_no_gpu()},
      {torch, symptom, "but CUDA is not available", sees_no_gpu()},
      {torch, evidence, "is only supported with GPUs, no GPUs found", cuda_has_no_device()},
      {torch, evidence, "not found in the system path", {library_missing, library_not_on_path, mixed_cuda_packages},
       Detail::library_before},
      {torch, evidence, "libcudart functions unavailable", {installation_broken}},
      {torch, evidence, "was unable to find an engine to execute this computation",
       {library_shadowed, memory_exhausted, gpu_arch_unsupported, mixed_cuda_packages}},
      {torch, evidence, "Unable to find a valid cuDNN algorithm", {memory_exhausted, library_shadowed}},
      {torch, evidence, "were compiled with different CUDA", {mixed_cuda_packages, installation_broken}},
      {torch, evidence, "mismatches the version that was used to compile PyTorch",
       {library_wrong_major, ptxas_shadowed}},
      {torch, evidence, "operator torchvision::nms does not exist", {installation_broken}},
      {torch, evidence, "Failed to load PyTorch C extensions", {installation_broken}},
  };
}

std::vector<Signature> onnxruntime_signatures() {
  constexpr std::string_view ort = "ONNX Runtime";
  const Causes unloaded{library_not_on_path, library_missing, library_wrong_major};
  return {
      {ort, symptom, "Failed to create CUDAExecutionProvider", unloaded},
      {ort, symptom, "Failed to load library*onnxruntime_providers_cuda", unloaded},
      {ort, evidence, "LoadLibrary failed with error 126", unloaded},
      {ort, evidence, "but CUDA wasn't able to be loaded", unloaded},
      {ort, proof, "CUDAExecutionProvider' is not in available provider", {cpu_only_build}},
      {ort, evidence, "CUDA execution provider is either not enabled", {cpu_only_build}},
      {ort, symptom, "Require cuDNN#and CUDA", unloaded},
      {ort, evidence, "Failed to allocate memory for requested buffer", {memory_exhausted}},
      {ort, evidence, "is smaller than requested bytes", {memory_exhausted}},
  };
}

}  // namespace

Causes sees_no_gpu() {
  return {cpu_only_build, gpus_hidden, library_not_on_path, container_without_gpu, driver_not_loaded, no_gpu,
          driver_too_old};
}

Causes cuda_has_no_device() {
  return {gpus_hidden, container_without_gpu, driver_not_loaded, no_gpu, visible_devices_invalid, device_permissions,
          mig};
}

std::vector<Signature> framework_signatures() {
  std::vector<Signature> rows = tensorflow_signatures();
  append(rows, xla_signatures());
  append(rows, jax_signatures());
  append(rows, pytorch_signatures());
  append(rows, onnxruntime_signatures());
  append(rows, client_signatures());
  return rows;
}

}  // namespace gpuprep
// clang-format on
