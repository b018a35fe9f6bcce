#include "gpt2/io/words.h"

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "gpt2/base/text.h"

namespace gpt2 {
namespace {

enum CharacterClass { kOther, kLetter, kNumber, kSpace };

// Each entry is (first code point << 2 | class) of a run that lasts until the next entry.
constexpr std::uint32_t kCharacterRuns[] = {
#include "gpt2/io/character_runs.inc"
};

// Moves `at` past the character.
CharacterClass next_class(std::string_view text, std::size_t& at) {
  const std::uint32_t key = next_code_point(text, at) << 2 | 3;
  const auto after = std::upper_bound(std::begin(kCharacterRuns), std::end(kCharacterRuns), key);
  return static_cast<CharacterClass>(after[-1] & 3);
}

}  // namespace

std::size_t first_word_length(std::string_view text) {
  for (const std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (starts_with(text, ending)) return ending.size();
  }
  // A word is a run of one class, and may start with one blank.
  std::size_t last = text[0] == ' ' && text.size() > 1 ? 1 : 0, end = last;
  const CharacterClass kind = next_class(text, end);
  for (std::size_t next = end; end < text.size() && next_class(text, next) == kind; end = next) {
    last = end;
  }
  // White space leaves its last character to the word after it.
  return kind == kSpace && end < text.size() && last > 0 ? last : end;
}

}  // namespace gpt2
