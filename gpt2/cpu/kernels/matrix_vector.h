// Products of a matrix and one vector, which are bound by memory.
#pragma once

#include "gpt2/cpu/kernels/lanes.h"

namespace gpt2::cpu {
namespace {

// Rows `gap` apart, at once.
template <int kRows>
GPT2_INLINE void dot_some_rows(float* out, const float* matrix, std::size_t stride, int gap,
                               const float* vector, int columns) {
  Vec sums[kRows];
  GPT2_UNROLL
  for (int r = 0; r < kRows; ++r) sums[r] = splat(0);
  const std::size_t jump = gap * stride;
  int c = 0;
  for (; c + kLanes <= columns; c += kLanes) {
    const Vec x = load(vector + c);
    GPT2_UNROLL
    for (int r = 0; r < kRows; ++r) sums[r] = fused(load(matrix + r * jump + c), x, sums[r]);
  }
  GPT2_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const int rest = columns - c;
    if (rest > 0)
      sums[r] = fused(load(matrix + r * jump + c, rest), load(vector + c, rest), sums[r]);
    out[r * gap] = sum_lanes(sums[r]);
  }
}

// Reads the matrix as a few long streams, which keeps more of it in flight than a single one does.
void dot_rows(float* out, const float* matrix, std::size_t stride, const float* vector,
              const float* bias, int rows, int columns) {
  constexpr int kStreams = 4;
  const int gap = rows / kStreams;
  for (int r = 0; r < gap; ++r) {
    dot_some_rows<kStreams>(out + r, matrix + r * stride, stride, gap, vector, columns);
  }
  for (int r = gap * kStreams; r < rows; ++r) {
    dot_some_rows<1>(out + r, matrix + r * stride, stride, 0, vector, columns);
  }
  for (int r = 0; bias && r < rows; ++r) out[r] += bias[r];
}

void mix_rows(float* out, const float* matrix, std::size_t stride, const float* factors, int rows,
              int columns) {
  std::memset(out, 0, columns * sizeof(float));
  for (int r = 0; r < rows; ++r) {
    const Vec factor = splat(factors[r]);
    for (int c = 0; c < columns; c += kLanes) {
      const int n = columns - c;
      store(out + c, fused(factor, load(matrix + r * stride + c, n), load(out + c, n)), n);
    }
  }
}

}  // namespace
}  // namespace gpt2::cpu
