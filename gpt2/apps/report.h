// What a program tells other programs: the object for --json, and lines of numbers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpt2 {

// A JSON object, built member by member. Numbers round-trip, and are null if not finite.
class Report {
 public:
  void text(std::string_view key, std::string_view value);  // bad UTF-8 becomes U+FFFD
  void number(std::string_view key, double value);
  void boolean(std::string_view key, bool value);
  void numbers(std::string_view key, const std::vector<float>& values);
  void numbers(std::string_view key, const std::vector<std::int32_t>& values);
  void object(std::string_view key, const Report& value);

  std::string json() const;

 private:
  void add(std::string_view key, const std::string& json);

  std::string members_;
};

// Prints a result on which builds must agree within `tolerance`, for `buildtool compare`.
void publish(std::string_view name, double value, double tolerance);
// Prints a figure that varies from run to run, for `buildtool bench`.
void publish_measure(std::string_view name, double value);

}  // namespace gpt2
