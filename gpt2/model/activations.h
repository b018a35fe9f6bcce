#pragma once

#include <vector>

#include "gpt2/model/arena.h"
#include "gpt2/model/config.h"

namespace gpt2 {

// Which activations each layer keeps for itself; the layers take turns with the others. The first
// three values are those of the trainer's -r.
enum class Keep { everything, all_but_gelu, all_but_gelu_and_norms, qkv_only };

struct NormActivations {
  Tensor input;  // the residual stream at this point
  Tensor out, mean, rstd;
};

struct LayerActivations {
  NormActivations norm1, norm2;
  Tensor qkv, attended, log_sum_exp, pre_gelu, gelu;
};

struct Activations {
  void plan(Arena& arena, const Config& config, DType type, int rows, Keep kept);

  Keep keep = Keep::everything;
  Tensor tokens;
  std::vector<LayerActivations> layers;
  NormActivations final_norm;
  Tensor branch;  // (rows, channels) of scratch: what is about to join the residual stream
};

}  // namespace gpt2
