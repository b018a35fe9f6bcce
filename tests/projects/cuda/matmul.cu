// Prints the version of the cuBLASLt that was loaded, then multiplies two numbers on the GPU.
#include <cublasLt.h>
#include <cuda_runtime.h>

#include <cstdio>

constexpr int kSkipped = 77;

__global__ void fill(float* values) { values[threadIdx.x] = 6.0f + threadIdx.x; }

int main() {
  std::printf("cublasLt %zu\n", cublasLtGetVersion());
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::puts("no GPU");
    return kSkipped;
  }

  // cuBLASLt wants each matrix aligned.
  constexpr int kStride = 64;
  float* values = nullptr;
  if (cudaMalloc(&values, 3 * kStride * sizeof(float)) != cudaSuccess) return 1;
  fill<<<1, 3 * kStride>>>(values);
  float* const c = values + 2 * kStride;

  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDesc_t operation = nullptr;
  cublasLtMatrixLayout_t scalar = nullptr;
  const float one = 1, zero = 0;
  float product = 0;
  const bool failed =
      cublasLtCreate(&handle) ||
      cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F) ||
      cublasLtMatrixLayoutCreate(&scalar, CUDA_R_32F, 1, 1, 1) ||
      cublasLtMatmul(handle, operation, &one, values, scalar, values + kStride, scalar, &zero, c,
                     scalar, c, scalar, nullptr, nullptr, 0, nullptr) ||
      cudaMemcpy(&product, c, sizeof product, cudaMemcpyDeviceToHost);
  std::printf("6 * 70 = %g\n", product);
  return !failed && product == 420.0f ? 0 : 1;
}
