#include "logs/signatures.h"

// clang-format off
namespace gpuprep {

std::vector<Signature> client_signatures() {
  using enum FindingId;
  using enum Weight;
  const Causes unloaded{library_not_on_path, library_missing, library_wrong_major};
  const Causes no_driver{driver_not_loaded, container_without_gpu, wsl_libcuda, no_gpu};
  const Causes out_of_range{visible_devices_invalid, configured_too_late, gpus_hidden, mig};
  return {
      {"Accelerate", proof, "CUDA has been initialized before the `notebook_launcher`", {fork_after_init}},
      {"Accelerate", proof, "avoid running any instruction using `torch.cuda`", {fork_after_init}},
      {"Accelerate", symptom, "mixed precision requires a GPU", sees_no_gpu()},
      {"bitsandbytes", evidence, "CUDA Setup failed despite GPU being available", unloaded},
      {"bitsandbytes", evidence, "was compiled without GPU support", {cpu_only_build, library_not_on_path}},
      {"CTranslate2", evidence, "is not found or cannot be loaded", unloaded, Detail::library_before},
      {"CTranslate2", evidence, "Library cu?dll is not found", unloaded},
      {"cuda-pathfinder", evidence, "DynamicLibNotFoundError: Failure finding", unloaded},
      {"CuPy", proof, "multiple CuPy packages are installed", {mixed_cuda_packages}},
      {"CuPy", proof, "OutOfMemoryError: Out of memory allocating", {memory_exhausted}},
      {"Keras", evidence, "we expect the following devices to be available",
       {visible_devices_invalid, cpu_only_build, library_not_on_path, gpus_hidden}},
      {"Lightning", proof, "create new processes if CUDA is already initialized", {fork_after_init}},
      {"Lightning", evidence, "But your machine only has", out_of_range},
      {"Lightning", symptom, "No supported gpu backend found", sees_no_gpu()},
      {"Lightning", symptom, "GPU available: False", sees_no_gpu()},
      {"Lightning", symptom, "CUDAAccelerator` can not run on your system", sees_no_gpu()},
      {"Numba", proof, "CUDA initialized before forking", {fork_after_init}},
      {"Numba", evidence, "CUDA driver library cannot be found", no_driver},
      {"Numba", evidence, "libNVVM cannot be found", unloaded},
      {"Ollama", evidence, "cuda driver library init failure", {}, Detail::cuda_number},
      {"Ollama", evidence, "cudart init failure", {}, Detail::cuda_number},
      {"Ollama", evidence, "cudaSetDevice err", {}, Detail::cuda_number},
      {"Ollama", evidence, "nvml vram init failure", {}, Detail::nvml_number},
      {"Ollama", symptom, "no compatible GPUs were discovered", cuda_has_no_device()},
      // Programs that take every entry of the mask for a number.
      {"Python", proof, "for int() with base 10: 'MIG-", {mig}},
      {"Python", proof, "for int() with base 10: 'GPU-", {visible_devices_invalid}},
      {"Transformers", symptom, "No GPU found. A GPU is needed", sees_no_gpu()},
      {"Transformers", symptom, "can only be used on CUDA", sees_no_gpu()},
      {"Triton", evidence, "libcuda.so cannot found", {library_not_on_path, container_without_gpu, wsl_libcuda}},
      {"Triton", evidence, "Cannot find ptxas", {xla_toolchain_missing, installation_broken}},
      {"Triton", symptom, "0 active drivers", cuda_has_no_device()},
      {"Ultralytics", evidence, "Invalid CUDA 'device", {cpu_only_build, visible_devices_invalid, gpus_hidden}},
      {"Ultralytics", symptom, "CUDA unavailable, invalid device", sees_no_gpu()},
      {"vLLM", evidence, "is less than desired GPU memory utilization", {memory_exhausted}},
      {"vLLM", symptom, "Failed to infer device type", {container_without_gpu, driver_not_loaded, cpu_only_build}},
      {"XGBoost", symptom, "No visible GPU is found", {gpus_hidden, driver_too_old, container_without_gpu, no_gpu}},

      // ROCm builds of the frameworks meet the same faults.
      {"HIP", proof, "hipErrorNoBinaryForGpu", {gpu_arch_unsupported}},
      {"HIP", proof, "HIP out of memory", {memory_exhausted}},
      {"HIP", evidence, "hipErrorNoDevice", cuda_has_no_device()},
      {"HIP", evidence, "no ROCm-capable device", cuda_has_no_device()},
      {"HIP", evidence, "No HIP GPUs are available", cuda_has_no_device()},
      {"HIP", proof, "/dev/kfd#Permission denied", {device_permissions}},

      // What people print to see whether they have a GPU.
      {"a script", symptom, "Num GPUs Available: 0", sees_no_gpu()},
      {"a script", symptom, "GPU device not found", sees_no_gpu()},
      {"a script", symptom, "No GPU devices found", sees_no_gpu()},
      {"a script", symptom, "No GPU detected", sees_no_gpu()},
      {"a script", symptom, "CUDA available: False", sees_no_gpu()},
      {"a script", symptom, "Available GPUs", sees_no_gpu(), Detail::empty_list},
      {"a script", symptom, "GPUs available", sees_no_gpu(), Detail::empty_list},
      {"a script", symptom, "GPU devices", sees_no_gpu(), Detail::empty_list},
      {"a prompt", symptom, "list_physical_devices('GPU')", sees_no_gpu(), Detail::empty_list},
      {"a prompt", symptom, "torch.cuda.is_available() False", sees_no_gpu()},
      {"a prompt", symptom, "is_gpu_available() False", sees_no_gpu()},
      {"a prompt", symptom, "jax.devices() [CpuDevice", sees_no_gpu()},
      {"a prompt", proof, "is_built_with_cuda() False", {cpu_only_build}},
  };
}

}  // namespace gpuprep
// clang-format on
