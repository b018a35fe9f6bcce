// Layer norm, and the column sums that give the gradients of gains and biases.
#pragma once

#include "gpt2/cpu/kernels/lanes.h"

namespace gpt2::cpu {
namespace {

void layer_norm(const NormRow& row) {
  const int n = row.channels;
  const float* x = row.addend ? row.sum : row.input;
  Vec total = splat(0);
  for (int i = 0; i < n; i += kLanes) {
    Vec value = load(row.input + i, n - i);
    if (row.addend) {
      value = value + load(row.addend + i, n - i);
      store(row.sum + i, value, n - i);
    }
    total = total + value;
  }
  const float mean = sum_lanes(total) / static_cast<float>(n);
  Vec squares = splat(0);
  for (int i = 0; i < n; i += kLanes) {
    const Vec centred = load(x + i, n - i, mean) - splat(mean);
    squares = fused(centred, centred, squares);
  }
  const Vec rstd = splat(1) / root(splat(sum_lanes(squares) / static_cast<float>(n) + row.epsilon));
  for (int i = 0; i < n; i += kLanes) {
    const Vec normal = (load(x + i, n - i) - splat(mean)) * rstd;
    store(row.out + i, fused(normal, load(row.weight + i, n - i), load(row.bias + i, n - i)),
          n - i);
  }
  *row.mean = mean;
  store(row.rstd, rstd, 1);
}

void layer_norm_backward(const NormGradientRow& row) {
  const int n = row.channels;
  const Vec mean = splat(row.mean), rstd = splat(row.rstd);
  Vec total = splat(0), along = splat(0);
  for (int i = 0; i < n; i += kLanes) {
    const Vec d_normal = load(row.d_out + i, n - i) * load(row.weight + i, n - i);
    total = total + d_normal;
    along = fused(d_normal, (load(row.input + i, n - i) - mean) * rstd, along);
  }
  total = splat(sum_lanes(total) / static_cast<float>(n));
  along = splat(sum_lanes(along) / static_cast<float>(n));
  for (int i = 0; i < n; i += kLanes) {
    const Vec d_normal = load(row.d_out + i, n - i) * load(row.weight + i, n - i);
    const Vec normal = (load(row.input + i, n - i) - mean) * rstd;
    const Vec residual = row.add_residual ? load(row.d_input + i, n - i) : splat(0);
    store(row.d_input + i, fused(d_normal - fused(normal, along, total), rstd, residual), n - i);
  }
}

void column_sums(const ColumnSums& sums) {
  const int n = sums.columns;
  if (!sums.accumulate) std::memset(sums.out, 0, n * sizeof(float));
  for (int r = 0; r < sums.rows; ++r) {
    for (int i = 0; i < n; i += kLanes) {
      const std::size_t at = r * sums.stride + i;
      Vec value = load(sums.values + at, n - i);
      if (sums.input) {
        value =
            value * ((load(sums.input + at, n - i) - splat(sums.mean[r])) * splat(sums.rstd[r]));
      }
      store(sums.out + i, load(sums.out + i, n - i) + value, n - i);
    }
  }
}

}  // namespace
}  // namespace gpt2::cpu
