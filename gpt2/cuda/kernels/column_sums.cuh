// Column sums in two launches: blocks leave fp32 partial sums, which a second kernel adds up.
#pragma once

#include "gpt2/cuda/kernels/reduce.cuh"

namespace gpt2::cuda::kernels {

struct PartialSums {
  static constexpr int kMaxTargets = 3;

  float* sums = nullptr;        // (targets, parts, columns)
  Tensor targets[kMaxTargets];  // (columns) each; the absent ones come last
  int parts = 0;
  Write write = Write::overwrite;
};

void finish_column_sums(Device& device, const PartialSums& partial);

constexpr int kColumnSumRows = 8;

template <typename Term>
__global__ void __launch_bounds__(kWarp* kColumnSumRows)
    column_sums_kernel(float* sums, int rows, int row_packs, Term term) {
  const int column = blockIdx.x * kWarp + threadIdx.x;
  Values sum{};
  if (column < row_packs) {
#pragma unroll Term::kUnroll
    for (int row = blockIdx.y * kColumnSumRows + threadIdx.y; row < rows;
         row += gridDim.y * kColumnSumRows) {
      sum += term(static_cast<std::size_t>(row) * row_packs + column);
    }
  }
  sum = sum_block_rows<kWarp, kColumnSumRows>(sum);
  if (threadIdx.y == 0 && column < row_packs) {
    store_floats(sums, blockIdx.y * row_packs + column, sum);
  }
}

// Sums term(index) over the rows of a matrix into `target`. Each pack's index is visited once.
template <typename Term>
void column_sums(Device& device, Tensor target, int rows, Write write, Term term) {
  const auto kernel = column_sums_kernel<Term>;
  const int row_packs = pieces(target.count, kPack);
  const int slices = pieces(row_packs, kWarp);
  const int resident =
      device.resident_blocks(reinterpret_cast<const void*>(kernel), kWarp * kColumnSumRows);
  const int parts = max(1, min(pieces(rows, kColumnSumRows), resident / slices));
  float* sums = device.scratch<float>(parts * target.count);
  launch("summing columns", device, kernel, dim3(slices, parts), dim3(kWarp, kColumnSumRows), sums,
         rows, row_packs, term);
  finish_column_sums(device, {sums, {target}, parts, write});
}

}  // namespace gpt2::cuda::kernels
