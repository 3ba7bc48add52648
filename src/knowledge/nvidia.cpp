// Names are those of NVIDIA's wheels and conda-forge's packages; drivers are from the CUDA toolkit's release notes.
#include "knowledge/nvidia.h"

#include <array>

#include "base/format.h"

namespace gpuprep {
namespace {

// clang-format off
constexpr std::array<NvidiaLibrary, 17> nvidia_rows{{
    {"libcudart", "CUDA", "libcudart", "cuda_runtime", "nvidia-cuda-runtime", "cuda-cudart", false, "cuda"},
    {"libcublas", "cuBLAS", "libcublas", "cublas", "nvidia-cublas", "libcublas", false, "cublas"},
    {"libcublasLt", "cuBLAS", "libcublas", "cublas", "nvidia-cublas", "libcublas", false, "cublas"},
    {"libcufft", "cuFFT", "libcufft", "cufft", "nvidia-cufft", "libcufft", false, "cufft"},
    {"libcurand", "cuRAND", "libcurand", "curand", "nvidia-curand", "libcurand", false, "curand"},
    {"libcusolver", "cuSOLVER", "libcusolver", "cusolver", "nvidia-cusolver", "libcusolver", false, "cusolver"},
    {"libcusparse", "cuSPARSE", "libcusparse", "cusparse", "nvidia-cusparse", "libcusparse", false, "cusparse"},
    {"libnvJitLink", "nvJitLink", "libnvJitLink", "nvjitlink", "nvidia-nvjitlink", "libnvjitlink", false, "__nvJitLink"},
    {"libnvrtc", "NVRTC", "libnvrtc", "cuda_nvrtc", "nvidia-cuda-nvrtc", "cuda-nvrtc", false, "nvrtc"},
    {"libnvrtc-builtins", "NVRTC", "libnvrtc", "cuda_nvrtc", "nvidia-cuda-nvrtc", "cuda-nvrtc", false, "nvrtc"},
    {"libcupti", "CUPTI", "libcupti", "cuda_cupti", "nvidia-cuda-cupti", "cuda-cupti", false, "cupti"},
    {"libcufile", "cuFile", "libcufile", "cufile", "nvidia-cufile", "libcufile", false, "cuFile"},
    {"libnvToolsExt", "NVTX", "libnvToolsExt", "nvtx", "nvidia-nvtx", "cuda-nvtx", false, "nvtx"},
    {"libcudnn", "cuDNN", "libcudnn", "cudnn", "nvidia-cudnn", "cudnn", true, "cudnn"},
    {"libnccl", "NCCL", "libnccl", "nccl", "nvidia-nccl", "nccl", true, "nccl"},
    {"libcusparseLt", "cuSPARSELt", "libcusparseLt", "cusparselt", "nvidia-cusparselt", "cusparselt", true, "cusparseLt"},
    {"libnvshmem", "NVSHMEM", "libnvshmem", "nvshmem", "nvidia-nvshmem", "libnvshmem3", true, "nvshmem"},
}};
// clang-format on

}  // namespace

std::string NvidiaLibrary::wheel_for(int cuda_major) const {
  return cuda_major >= 13 && !apart ? std::string(wheel) : formatted("{}-cu{}", wheel, cuda_major);
}

std::span<const NvidiaLibrary> nvidia_libraries() { return nvidia_rows; }

std::string stem_of(std::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  return std::string(name.substr(0, name.find(".so")));
}

const NvidiaLibrary* nvidia_library(std::string_view name) {
  const std::string stem = stem_of(name);
  for (const NvidiaLibrary& row : nvidia_rows) {
    if (stem == row.stem || (row.apart && stem.starts_with(std::string(row.stem) + "_"))) return &row;
  }
  return nullptr;
}

std::string toolkit_soname(std::string_view stem, const Version& cuda) {
  const int major = cuda.part(0);
  std::string suffix = std::to_string(major);
  if (stem == "libcufft") suffix = std::to_string(std::max(major - 1, 10));
  if (stem == "libcusolver") suffix = cuda < Version{11, 1} && cuda.size() > 1 ? "10" : major <= 12 ? "11" : "12";
  if (stem == "libcusparse") suffix = std::to_string(std::min(major, 12));
  if (stem == "libcurand") suffix = "10";
  if (stem == "libcudart" && major == 11) suffix = "11.0";
  if (stem == "libnvrtc" && major == 11) suffix = "11.2";
  if (stem == "libcupti" && major == 11) suffix = cuda.release().str();
  return formatted("{}.so.{}", stem, suffix);
}

std::string least_driver(int cuda_major) {
  if (cuda_major > 13) return formatted("one for CUDA {}", cuda_major);
  return cuda_major == 13 ? "580" : cuda_major == 12 ? "525.60.13" : "450.80.02";
}

}  // namespace gpuprep
