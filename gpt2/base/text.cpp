#include "gpt2/base/text.h"

#include <cstdio>

#include "gpt2/base/error.h"

namespace gpt2 {

void Piece::append_to(std::string& out) const {
  if (is_number_) {
    out += std::to_string(number_);
  } else {
    out += text_;
  }
}

std::string concat(Pieces pieces) {
  std::string text;
  for (const Piece& piece : pieces) piece.append_to(text);
  return text;
}

void reject(Pieces message) { throw InputError(concat(message)); }

std::string format_number(double value, int digits) {
  char text[40];
  std::snprintf(text, sizeof text, "%.*g", digits, value);
  return text;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::string out = "'";
  std::size_t at = 0;
  while (at < text.size() && at < kLongest) {
    const char32_t c = next_code_point(text, at);
    append_utf8(out, c < 0x20 || (c >= 0x7f && c < 0xa0) || c == kBadUtf8 ? U'?' : c);
  }
  return out + (at < text.size() ? "...'" : "'");
}

bool starts_with(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

bool ends_with(std::string_view text, std::string_view suffix) {
  return text.size() >= suffix.size() && text.substr(text.size() - suffix.size()) == suffix;
}

char32_t next_code_point(std::string_view text, std::size_t& at) {
  const auto lead = static_cast<unsigned char>(text[at++]);
  if (lead < 0x80) return lead;
  const std::size_t more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
  if (lead < 0xc0 || lead > 0xf4 || more > text.size() - at) return kBadUtf8;
  char32_t code_point = lead & (0x3fu >> more);
  for (std::size_t i = 0; i < more; ++i) {
    const auto byte = static_cast<unsigned char>(text[at + i]);
    if ((byte & 0xc0) != 0x80) return kBadUtf8;
    code_point = (code_point << 6) | (byte & 0x3fu);
  }
  constexpr char32_t kSmallest[] = {0, 0x80, 0x800, 0x10000};
  if (code_point < kSmallest[more] || code_point > 0x10ffff || is_surrogate(code_point)) {
    return kBadUtf8;
  }
  at += more;
  return code_point;
}

void append_utf8(std::string& out, char32_t code_point) {
  const int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
  constexpr char32_t kLead[] = {0, 0xc0, 0xe0, 0xf0};
  out += static_cast<char>(kLead[more] | (code_point >> (6 * more)));
  for (int i = more - 1; i >= 0; --i) {
    out += static_cast<char>(0x80 | ((code_point >> (6 * i)) & 0x3f));
  }
}

bool is_utf8(std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    if (next_code_point(text, at) == kBadUtf8) return false;
  }
  return true;
}

char32_t join_surrogates(char32_t high, char32_t low) {
  if ((high >> 10) != (0xd800 >> 10) || (low >> 10) != (0xdc00 >> 10)) return kBadUtf8;
  return 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff);
}

}  // namespace gpt2
