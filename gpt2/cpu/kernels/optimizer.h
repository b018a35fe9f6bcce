// The gradient's norm and AdamW. Counts are multiples of 16.
#pragma once

#include "gpt2/cpu/kernels/lanes.h"

namespace gpt2::cpu {
namespace {

// Four streams, as in dot_rows; `count` is a multiple of 64.
float sum_of_squares(const float* values, int count) {
  const int quarter = count / 4;
  Vec sums[4] = {splat(0), splat(0), splat(0), splat(0)};
  for (int i = 0; i < quarter; i += kLanes) {
    GPT2_UNROLL
    for (int part = 0; part < 4; ++part) {
      const Vec value = load(values + part * quarter + i);
      sums[part] = fused(value, value, sums[part]);
    }
  }
  return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

void adamw(const AdamRange& range) {
  const AdamRange r = range;  // a copy, which the stores cannot alias
  for (int i = 0; i < r.count; i += kLanes) {
    const Vec g = load(r.gradients + i) * splat(r.gradient_scale);
    const Vec m = fused(splat(r.beta1), load(r.first_moment + i), splat(1 - r.beta1) * g);
    const Vec v = fused(splat(r.beta2), load(r.second_moment + i), splat(1 - r.beta2) * g * g);
    const Vec direction = m / (root(v * splat(r.inverse_correction2)) + splat(r.epsilon));
    store(r.first_moment + i, m);
    store(r.second_moment + i, v);
    store(r.weights + i,
          fused(splat(-r.step_size), direction, load(r.weights + i) * splat(r.keep)));
  }
}

}  // namespace
}  // namespace gpt2::cpu
