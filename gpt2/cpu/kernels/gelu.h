// GELU's tanh form, written as x * sigmoid(x * (a + b * x^2)).
#pragma once

#include "gpt2/cpu/kernels/lanes.h"

namespace gpt2::cpu {
namespace {

constexpr float kGeluA = 1.5957691216f;  // 2 * sqrt(2 / pi)
constexpr float kGeluB = 0.0713548163f;  // a * 0.044715

GPT2_INLINE Vec gelu_denominator(Vec x) {
  return splat(1) + exponential(x * fused(x * x, splat(-kGeluB), splat(-kGeluA)));
}

void gelu(float* out, const float* input, int count) {
  for (int i = 0; i < count; i += kLanes) {
    const Vec x = load(input + i, count - i);
    store(out + i, x / gelu_denominator(x), count - i);
  }
}

void gelu_backward(float* gradient, const float* input, int count) {
  for (int i = 0; i < count; i += kLanes) {
    const Vec x = load(input + i, count - i);
    const Vec gate = splat(1) / gelu_denominator(x);
    const Vec inner_slope = fused(x * x, splat(3 * kGeluB), splat(kGeluA));
    const Vec slope = fused(x * inner_slope, gate * (splat(1) - gate), gate);
    store(gradient + i, load(gradient + i, count - i) * slope, count - i);
  }
}

}  // namespace
}  // namespace gpt2::cpu
