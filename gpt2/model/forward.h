// The transformer's forward pass, for training and for generation.
#pragma once

#include "gpt2/model/activations.h"
#include "gpt2/model/backend.h"
#include "gpt2/model/parameters.h"

namespace gpt2 {

// The tokens of one pass. Past position 0 it is a single token, which attends to the rows of `qkv`
// that earlier passes left.
struct Window {
  int batch = 0, time = 0, position = 0;

  int rows() const { return batch * time; }
};

// From `activations.tokens` to `activations.final_norm.out`.
void forward(Backend& backend, const Parameters& weights, const Activations& activations,
             Window window);

// The logits of `rows` rows of the forward pass's output, from `first_row` on.
void compute_logits(Backend& backend, const Parameters& weights, const Activations& activations,
                    int first_row, int rows, Tensor logits);

}  // namespace gpt2
