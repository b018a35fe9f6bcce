#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gpt2 {

// GPT-2's byte-level byte-pair encoding.
class Tokenizer {
 public:
  static constexpr std::string_view kEndOfText = "<|endoftext|>";

  // `tokens` holds each id's bytes. `path` is for messages.
  Tokenizer(std::vector<std::string> tokens, const std::string& path);

  // Adds the next merge, in order of priority. False if one of its three tokens does not exist.
  // A tokenizer without any merges joins whichever pair makes the lowest id, which for GPT-2's
  // vocabulary is the same order.
  bool add_merge(const std::string& left, const std::string& right);

  // Refuses a list of merges that was cut short, by the first token that they could have made.
  void require_all_merges(const std::string& path) const;

  // -1 if there is no such token.
  std::int32_t id_of(std::string_view bytes) const;

  // `text` is UTF-8. kEndOfText in it becomes that token, as in transformers.
  std::vector<std::int32_t> encode(std::string_view text) const;

  // Part of a character, perhaps. Empty for an id that the tokenizer lacks.
  std::string_view decode(std::int32_t id) const;

 private:
  void encode_word(std::string_view word, std::vector<std::int32_t>& ids) const;
  std::int32_t rank_of(std::string_view word, std::size_t left, std::size_t right,
                       std::size_t end) const;

  std::vector<std::string> tokens_;
  std::unordered_map<std::string, std::int32_t> ids_;
  std::unordered_map<std::int64_t, std::int32_t> ranks_;  // by merged id and the left part's length
};

}  // namespace gpt2
