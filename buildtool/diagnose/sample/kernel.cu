#include <cuda_runtime.h>

#include <cstdio>

__global__ void answer(int* out) { *out = 42; }

int main() {
  int* device = nullptr;
  int host = 0;
  cudaError_t status = cudaMalloc(&device, sizeof(int));
  if (status == cudaSuccess) {
    answer<<<1, 1>>>(device);
    status = cudaGetLastError();
  }
  if (status == cudaSuccess) {
    status = cudaMemcpy(&host, device, sizeof(int), cudaMemcpyDeviceToHost);
  }
  if (status != cudaSuccess) {
    // Without a driver there may be no text for an error.
    const char* text = cudaGetErrorString(status);
    std::printf("CUDA error %d: %s\n", static_cast<int>(status), text ? text : "unknown");
    return 1;
  }
  return host == 42 ? 0 : 1;
}
