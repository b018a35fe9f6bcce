// Softmax, for attention and for the classifier.
#pragma once

#include "gpt2/cpu/kernels/lanes.h"

namespace gpt2::cpu {
namespace {

double softmax(float* values, int count, float scale, float factor) {
  Vec largest = splat(values[0]);
  for (int i = 0; i < count; i += kLanes) {
    largest = larger(largest, load(values + i, count - i, values[0]));
  }
  const float top = largest_lane(largest);
  Vec totals = splat(0);
  for (int i = 0; i < count; i += kLanes) {
    const int n = count - i;
    store(values + i, exponential((load(values + i, n) - splat(top)) * splat(scale)), n);
    totals = totals + load(values + i, n);  // read back, so that lanes past the end add zero
  }
  const float total = sum_lanes(totals);
  const Vec normalizer = splat(factor / total);
  for (int i = 0; i < count; i += kLanes) {
    store(values + i, load(values + i, count - i) * normalizer, count - i);
  }
  return static_cast<double>(top) * scale + portable_log(total);
}

void softmax_backward(float* scores, float* gradient, int count, float scale, float log_sum_exp,
                      float expected_gradient) {
  for (int i = 0; i < count; i += kLanes) {
    const int n = count - i;
    const Vec p = exponential(fused(load(scores + i, n), splat(scale), splat(-log_sum_exp)));
    store(scores + i, p, n);
    store(gradient + i, p * (load(gradient + i, n) - splat(expected_gradient)) * splat(scale), n);
  }
}

}  // namespace
}  // namespace gpt2::cpu
