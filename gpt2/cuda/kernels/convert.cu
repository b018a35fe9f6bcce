#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "gpt2/cuda/kernels/convert.h"

namespace gpt2::cuda::kernels {

static __device__ float read(const void* from, DType type, std::size_t index) {
  if (type == DType::bf16) return static_cast<const __nv_bfloat16*>(from)[index];
  if (type == DType::fp16) return static_cast<const __half*>(from)[index];
  return static_cast<const float*>(from)[index];
}

static __device__ void write(const Tensor& to, std::size_t index, float value) {
  if (to.type == DType::bf16) {
    static_cast<__nv_bfloat16*>(to.data)[index] = __float2bfloat16_rn(value);
  } else if (to.type == DType::fp16) {
    static_cast<__half*>(to.data)[index] = __float2half_rn(value);
  } else {
    static_cast<float*>(to.data)[index] = value;
  }
}

// A transposition scatters its writes. They gather in the L2 cache, far faster than files are read.
static __global__ void convert_kernel(Transfer transfer, const void* from, std::size_t first,
                                      std::size_t count) {
  const std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= count) return;
  std::size_t place = first + index;
  if (transfer.transpose)
    place = place % transfer.columns * transfer.rows + place / transfer.columns;
  write(transfer.to, place, read(from, transfer.stored, index));
}

void convert(const Device& device, const Transfer& transfer, const void* from, std::size_t first,
             std::size_t count) {
  constexpr unsigned kThreads = 256;
  const auto blocks = static_cast<unsigned>((count + kThreads - 1) / kThreads);
  convert_kernel<<<blocks, kThreads, 0, device.stream()>>>(transfer, from, first, count);
  check(cudaGetLastError(), "starting a conversion");
}

bool runs_on_current_card() {
  cudaFuncAttributes attributes;
  const cudaError_t status = cudaFuncGetAttributes(&attributes, convert_kernel);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
      status == cudaErrorUnsupportedPtxVersion) {
    return false;
  }
  check(status, "loading the kernels");
  return true;
}

std::vector<int> architectures() {
  std::vector<int> list = {__CUDA_ARCH_LIST__};
  for (int& architecture : list) architecture /= 10;
  return list;
}

}  // namespace gpt2::cuda::kernels
