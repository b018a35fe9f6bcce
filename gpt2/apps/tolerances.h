// How far a back end may be from PyTorch's fp32 results. A wrong sign is a gradient error of 2.
#pragma once

#include "gpt2/base/dtype.h"

namespace gpt2 {

struct Tolerances {
  double logits;     // the largest difference, as a share of the largest logit
  double loss;       // absolute, before any update
  double gradient;   // for each tensor: the difference's norm, as a share of the tensor's
  double step_loss;  // absolute, after updates, which magnify earlier differences
};

constexpr Tolerances tolerances_for(DType precision, bool master_weights) {
  // Without master weights every update also carries rounding noise.
  const double noise = master_weights ? 1 : 2;
  if (precision == DType::bf16) return {5e-2, 5e-2, 0.3, 0.15 * noise};
  if (precision == DType::fp16) return {1e-2, 1e-2, 5e-2, 3e-2 * noise};
  return {5e-5, 1e-4, 1e-3, 2e-3};
}

}  // namespace gpt2
