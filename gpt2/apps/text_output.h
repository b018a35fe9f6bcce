// Showing generated tokens.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "gpt2/io/model_file.h"
#include "gpt2/io/tokenizer.h"

namespace gpt2 {

// The tokenizer in the model's folder. Random weights have none.
std::optional<Tokenizer> tokenizer_beside(const NamedModel& model);

// The token that starts a text: the tokenizer's end of text, or else the last id.
std::int32_t first_token(const std::optional<Tokenizer>& tokenizer, const Config& config);

// Writes tokens to stdout as they come: as text, or as ids without a tokenizer. It writes whole
// UTF-8 characters only, and no control characters that would steer a terminal.
class TokenPrinter {
 public:
  explicit TokenPrinter(const std::optional<Tokenizer>& tokenizer) : tokenizer_(tokenizer) {}

  void print(std::int32_t token);
  void end_line();

 private:
  void flush(bool all);

  const std::optional<Tokenizer>& tokenizer_;
  std::string pending_;
  bool started_ = false;
};

}  // namespace gpt2
