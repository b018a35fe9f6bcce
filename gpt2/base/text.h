// Building messages, and UTF-8.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace gpt2 {

// One part of a message: text or a whole number.
class Piece {
 public:
  Piece(const char* text) : text_(text) {}
  Piece(const std::string& text) : text_(text) {}
  Piece(std::string_view text) : text_(text) {}
  template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
  Piece(T number) : number_(static_cast<long long>(number)), is_number_(true) {}

  void append_to(std::string& out) const;

 private:
  std::string_view text_;
  long long number_ = 0;
  bool is_number_ = false;
};

using Pieces = std::initializer_list<Piece>;

std::string concat(Pieces pieces);

// Throws an InputError.
[[noreturn]] void reject(Pieces message);

// printf's %.*g. 9 digits round-trip a float, and 17 a double.
std::string format_number(double value, int digits);

// Text from a file or an argument, in quotes, cut short and without control characters.
std::string quote(std::string_view text);

bool starts_with(std::string_view text, std::string_view prefix);
bool ends_with(std::string_view text, std::string_view suffix);

constexpr char32_t kBadUtf8 = 0xffffffff;

// Decodes the code point at `at` and moves past it. A bad byte gives kBadUtf8 and is skipped.
char32_t next_code_point(std::string_view text, std::size_t& at);
void append_utf8(std::string& out, char32_t code_point);
bool is_utf8(std::string_view text);

// The code point of a UTF-16 surrogate pair, or kBadUtf8 if the two units are not one.
char32_t join_surrogates(char32_t high, char32_t low);
constexpr bool is_surrogate(char32_t unit) { return unit >= 0xd800 && unit <= 0xdfff; }

}  // namespace gpt2
