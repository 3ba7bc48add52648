// A native CUDA program that reports as ask.py does. Like most, it has no code for the CPU.
#include <cuda_runtime.h>
#include <curand.h>

#include <cstdio>

__global__ void twice(float* values) { values[threadIdx.x] *= 2; }

int main() {
  int count = 0, version = 0;
  curandGetVersion(&version);
  if (cudaGetDeviceCount(&count) != cudaSuccess) count = 0;
  std::printf("LAB {\"framework\": \"native\", \"step\": \"kernel\", \"gpu_count\": %d}\n", count);
  float* values = nullptr;
  if (cudaMalloc(&values, sizeof(float)) != cudaSuccess) return 1;
  twice<<<1, 1>>>(values);
  if (cudaGetLastError() != cudaSuccess) return 1;
  std::printf("LAB {\"framework\": \"native\", \"finished\": true}\n");
}
