// Comparing numbers so that NaN always fails.
#pragma once

#include <string>
#include <vector>

namespace gpt2 {

// How far some values are from the wanted ones. Both measures are NaN if any value was.
class Difference {
 public:
  void add(const float* got, const std::vector<float>& wanted);

  double relative_largest() const;  // the largest difference over the largest wanted value
  double relative_norm() const;     // the norm of the differences over that of the wanted values
  double largest_wanted() const { return largest_wanted_; }

 private:
  double largest_ = 0, largest_wanted_ = 0, squares_ = 0, wanted_squares_ = 0;
};

// Prints one line for each check, and counts the failures.
class Verdicts {
 public:
  void check(const std::string& what, double error, double limit);

  // Prints the last line, and returns the exit status.
  int conclude() const;

  int failures() const { return failures_; }

 private:
  int checks_ = 0, failures_ = 0;
};

}  // namespace gpt2
