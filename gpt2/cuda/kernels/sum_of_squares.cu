#include "gpt2/cuda/kernels/reduce.cuh"

namespace gpt2::cuda::kernels {

// The first launch has as many blocks as the second has threads.
constexpr int kSquareThreads = 256, kSquareBlocks = 1024;

static __global__ void __launch_bounds__(kSquareThreads)
    sum_of_squares_kernel(float* parts, const Pack* values, std::size_t count) {
  float sum = 0;
#pragma unroll 4
  for (std::size_t index = thread_index(); index < count; index += kSquareBlocks * kSquareThreads) {
    const Values x = widen(values[index]);
    float of_pack = 0;
#pragma unroll
    for (int i = 0; i < kPack; ++i) of_pack += x[i] * x[i];
    sum += of_pack;
  }
  sum = across_block<Sum>(sum);
  if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}

static __global__ void __launch_bounds__(kSquareBlocks)
    add_parts_kernel(float* out, const float* parts) {
  const float sum = across_block<Sum>(parts[threadIdx.x]);
  if (threadIdx.x == 0) *out = sum;
}

void sum_of_squares(Device& device, Tensor out, Tensor values) {
  float* parts = device.scratch<float>(kSquareBlocks);
  launch("starting the norm", device, sum_of_squares_kernel, kSquareBlocks, kSquareThreads, parts,
         values.as<Pack>(), values.count / kPack);
  launch("finishing the norm", device, add_parts_kernel, 1, kSquareBlocks, out.as<float>(), parts);
}

}  // namespace gpt2::cuda::kernels
