#include "gpt2/model/activations.h"

#include "gpt2/base/math.h"

namespace gpt2 {

void Activations::plan(Arena& arena, const Config& config, DType type, int rows, Keep kept) {
  keep = kept;
  layers.resize(config.layers);
  const int channels = config.channels;
  // Shares `first` from the level `dropped` on.
  const auto add = [&](Tensor& tensor, const Tensor& first, DType element, int width,
                       Keep dropped) {
    if (&tensor != &first && keep >= dropped) {
      arena.share(tensor, first);
    } else {
      arena.plan(tensor, element, area(rows, width));
    }
  };
  const auto add_norm = [&](NormActivations& norm, const NormActivations& first) {
    add(norm.input, first.input, type, channels, Keep::qkv_only);
    add(norm.out, layers[0].norm1.out, type, channels, Keep::all_but_gelu_and_norms);
    add(norm.mean, first.mean, DType::fp32, 1, Keep::qkv_only);
    add(norm.rstd, first.rstd, DType::fp32, 1, Keep::qkv_only);
  };
  const LayerActivations& first = layers[0];
  for (LayerActivations& layer : layers) {
    add_norm(layer.norm1, first.norm1);
    arena.plan(layer.qkv, type, area(rows, 3 * channels));
    add(layer.attended, first.attended, type, channels, Keep::qkv_only);
    add(layer.log_sum_exp, first.log_sum_exp, DType::fp32, config.heads, Keep::qkv_only);
    add_norm(layer.norm2, first.norm2);
    add(layer.pre_gelu, first.pre_gelu, type, 4 * channels, Keep::qkv_only);
    add(layer.gelu, first.gelu, type, 4 * channels, Keep::all_but_gelu);
  }
  add_norm(final_norm, first.norm1);
  arena.plan(branch, type, area(rows, channels));
  arena.plan(tokens, DType::int32, area(rows, 1));
}

}  // namespace gpt2
