// A native CUDA program that reports as ask.py does.
#include <cuda_runtime.h>
#include <curand.h>

#include <cstdio>

// Never launched. It gives the program device code, whose architectures gpuprep can read.
__global__ void twice(float* values) { values[threadIdx.x] *= 2; }

int main() {
  int count = 0, version = 0;
  curandGetVersion(&version);
  if (cudaGetDeviceCount(&count) != cudaSuccess) count = 0;
  std::printf("LAB {\"framework\": \"native\", \"started\": true, \"imported\": true, \"gpu_count\": %d}\n", count);
  void* memory = nullptr;
  if (count > 0 && cudaMalloc(&memory, 1024) != cudaSuccess) return 1;
  std::printf("LAB {\"framework\": \"native\", \"finished\": true}\n");
}
