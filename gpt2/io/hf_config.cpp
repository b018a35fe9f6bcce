#include "gpt2/io/hf_config.h"

#include "gpt2/base/text.h"
#include "gpt2/io/json.h"
#include "gpt2/model/ops.h"

namespace gpt2 {

int heads_in_config(const std::string& path, const Config& shape) {
  const Json config = read_json(path);
  // A key that is absent or null has GPT-2's value.
  const auto require = [&](const char* key, bool holds, Pieces wanted) {
    if (holds || config[key].kind == Json::Kind::null) return;
    reject({path, ": ", key, " must be ", concat(wanted),
            ". Use the config.json that came with these weights, of a plain GPT-2 model."});
  };
  const auto require_size = [&](const char* key, int size) {
    require(key, config[key].whole() == static_cast<std::uint64_t>(size),
            {"the number ", size, ", as in the weights"});
  };
  const auto require_switch = [&](const char* key, bool on) {
    require(key, config[key].kind == Json::Kind::boolean && (config[key].number != 0) == on,
            {on ? "true" : "false"});
  };
  require("model_type", config["model_type"].text == "gpt2", {"gpt2"});
  const std::string& activation = config["activation_function"].text;
  require(
      "activation_function",
      activation == "gelu_new" || activation == "gelu_fast" || activation == "gelu_pytorch_tanh",
      {"gelu_new, the tanh form"});
  const double epsilon = config["layer_norm_epsilon"].number / kLayerNormEpsilon;
  require("layer_norm_epsilon", epsilon > 0.999 && epsilon < 1.001, {"1e-05"});
  require_size("n_embd", shape.channels);
  require_size("n_inner", 4 * shape.channels);
  require_size("n_layer", shape.layers);
  require_size("n_positions", shape.max_time);
  require_size("vocab_size", shape.vocab);
  require_switch("scale_attn_weights", true);
  require_switch("scale_attn_by_inverse_layer_idx", false);
  require_switch("add_cross_attention", false);
  require_switch("tie_word_embeddings", true);

  const char* key = config["n_head"].kind != Json::Kind::null ? "n_head" : "num_attention_heads";
  const std::uint64_t heads = config[key].whole().value_or(0);
  require(key, heads > 0 && shape.channels % heads == 0,
          {"a whole number that divides the ", shape.channels, " channels"});
  return static_cast<int>(heads);
}

}  // namespace gpt2
