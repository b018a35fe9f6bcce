#include "gpt2/cuda/kernels/column_sums.cuh"

namespace gpt2::cuda::kernels {

// Narrow and tall, since there are few columns to spread over the card and hundreds of parts.
constexpr int kFinishColumns = 4, kFinishRows = 64;

static __global__ void __launch_bounds__(kFinishColumns* kFinishRows)
    finish_column_sums_kernel(const __grid_constant__ PartialSums partial, int row_packs) {
  const int column = blockIdx.x * kFinishColumns + threadIdx.x;
  const int target = blockIdx.y;
  Values sum{};
  if (column < row_packs) {
#pragma unroll 4
    for (int part = threadIdx.y; part < partial.parts; part += kFinishRows) {
      sum += load_floats(partial.sums, (target * partial.parts + part) * row_packs + column);
    }
  }
  sum = sum_block_rows<kFinishColumns, kFinishRows>(sum);
  if (threadIdx.y == 0 && column < row_packs) {
    store_gradient(packs(partial.targets[target])[column], sum, partial.write);
  }
}

void finish_column_sums(Device& device, const PartialSums& partial) {
  int targets = 0;
  for (const Tensor& target : partial.targets) targets += target ? 1 : 0;
  const int row_packs = pieces(partial.targets[0].count, kPack);
  launch("finishing column sums", device, finish_column_sums_kernel,
         dim3(pieces(row_packs, kFinishColumns), targets), dim3(kFinishColumns, kFinishRows),
         partial, row_packs);
}

struct StoredTerm {
  static constexpr int kUnroll = 4;
  const Pack* matrix;
  __device__ Values operator()(std::size_t index) const { return widen(matrix[index]); }
};

void bias_backward(Device& device, Tensor d_bias, Tensor d_out, int rows, Write write) {
  column_sums(device, d_bias, rows, write, StoredTerm{d_out.as<Pack>()});
}

}  // namespace gpt2::cuda::kernels
