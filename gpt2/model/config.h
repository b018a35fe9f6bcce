#pragma once

#include <string>

namespace gpt2 {

constexpr int kLargestVocab = 1 << 20;

// The shape of a GPT-2 model.
struct Config {
  int max_time = 0;
  int vocab = 0;
  int layers = 0;
  int heads = 0;
  int channels = 0;

  int head_size() const { return channels / heads; }

  // Rows of the token embedding, and the width of the logits. The added rows are always zero.
  int padded_vocab() const { return (vocab + 127) / 128 * 128; }
};

// Throws an InputError that names `origin` if no model can have this shape.
void require_possible(const Config& config, const std::string& origin);

}  // namespace gpt2
