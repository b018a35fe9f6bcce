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
  // In short runs, or the many small terms of a vocabulary would be lost next to a large one.
  constexpr int kRun = 16 * kLanes;
  double total = 0;
  for (int first = 0; first < count; first += kRun) {
    Vec totals = splat(0);
    for (int i = first; i < least(count, first + kRun); i += kLanes) {
      const int n = count - i;
      store(values + i, exponential((load(values + i, n) - splat(top)) * splat(scale)), n);
      totals = totals + load(values + i, n);  // read back, so that lanes past the end add zero
    }
    total += sum_lanes(totals);
  }
  const Vec normalizer = splat(static_cast<float>(factor / total));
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
