#include "gpt2/apps/report.h"

#include <cmath>
#include <cstdio>

#include "gpt2/base/text.h"

namespace gpt2 {
namespace {

std::string json_string(std::string_view text) {
  std::string out = "\"";
  for (std::size_t at = 0; at < text.size();) {
    const char32_t c = next_code_point(text, at);
    if (c < 0x20) {
      out += c < 0x10 ? "\\u000" : "\\u001";
      out += "0123456789abcdef"[c & 15];
      continue;
    }
    if (c == '"' || c == '\\') out += '\\';
    append_utf8(out, c == kBadUtf8 ? U'\ufffd' : c);
  }
  return out + '"';
}

std::string json_number(double value, int digits) {
  return std::isfinite(value) ? format_number(value, digits) : "null";
}

}  // namespace

void Report::add(std::string_view key, const std::string& json) {
  members_ += concat({members_.empty() ? "" : ", ", json_string(key), ": ", json});
}

void Report::text(std::string_view key, std::string_view value) { add(key, json_string(value)); }
void Report::number(std::string_view key, double value) { add(key, json_number(value, 17)); }
void Report::boolean(std::string_view key, bool value) { add(key, value ? "true" : "false"); }
void Report::object(std::string_view key, const Report& value) { add(key, value.json()); }

void Report::numbers(std::string_view key, const std::vector<float>& values) {
  std::string list;
  for (const float value : values)
    list += concat({list.empty() ? "" : ", ", json_number(value, 9)});
  add(key, concat({"[", list, "]"}));
}

void Report::numbers(std::string_view key, const std::vector<std::int32_t>& values) {
  std::string list;
  for (const std::int32_t value : values) list += concat({list.empty() ? "" : ", ", value});
  add(key, concat({"[", list, "]"}));
}

std::string Report::json() const { return concat({"{", members_, "}"}); }

void publish(std::string_view name, double value, double tolerance) {
  const std::string limit = concat({" abs=", format_number(tolerance, 6)});
  std::puts(concat({"buildtool-number: ", name, " ", format_number(value, 9), limit}).c_str());
}

void publish_measure(std::string_view name, double value) {
  std::puts(concat({"buildtool-measure: ", name, " ", format_number(value, 6)}).c_str());
}

}  // namespace gpt2
