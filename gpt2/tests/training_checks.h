#pragma once

#include <vector>

#include "gpt2/apps/comparison.h"
#include "gpt2/model/backend.h"

namespace gpt2 {

// Trains a small random model in several ways that must agree, and writes checkpoints under the
// current folder. Returns a plain run's losses, weights and logits.
std::vector<float> check_training(Backend& backend, Verdicts& verdicts);

bool same_bits(const std::vector<float>& a, const std::vector<float>& b);

}  // namespace gpt2
