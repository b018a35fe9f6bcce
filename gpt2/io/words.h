// GPT-2's rule for cutting text into the words that byte-pair encoding works on.
#pragma once

#include <cstddef>
#include <string_view>

namespace gpt2 {

// The length in bytes of the first word of `text`, which is not empty.
std::size_t first_word_length(std::string_view text);

}  // namespace gpt2
