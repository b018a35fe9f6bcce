// The transformer's backward pass.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "gpt2/model/forward.h"

namespace gpt2 {

struct BackwardPass {
  Backend& backend;
  const Parameters& weights;
  const Parameters& gradients;
  const Activations& saved;
  Tensor d_residual;  // (rows, channels) of scratch
  Tensor d_wide;      // (rows, 4 * channels) of scratch
  Window window;
  Write write;

  // Undoes compute_logits(). Call it for every row, in order, before through_layers().
  void through_logits(int first_row, int rows, Tensor d_logits) const;

  // From the final layer norm down to the embeddings. `after_layer` is told each layer whose
  // matrices have their gradients.
  void through_layers(const std::int32_t* host_tokens,
                      const std::function<void(std::size_t)>& after_layer) const;

 private:
  void through_layer(std::size_t index) const;
  void through_norm(const NormActivations& norm, const Affine& affine, const Affine& d_affine,
                    Tensor d_addend_bias, bool add_residual) const;
  void recompute_norm(const NormActivations& norm, const Affine& affine) const;
  LinearBackward linear_op(Tensor d_input, Tensor d_out, Tensor input, const Affine& affine,
                           const Affine& d_affine) const;
};

}  // namespace gpt2
