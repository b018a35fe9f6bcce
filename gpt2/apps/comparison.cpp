#include "gpt2/apps/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "gpt2/base/error.h"

namespace gpt2 {

void Difference::add(const float* got, const std::vector<float>& wanted) {
  for (const double value : wanted) {
    const double error = *got++ - value;
    largest_ = std::max(largest_, std::abs(error));
    largest_wanted_ = std::max(largest_wanted_, std::abs(value));
    squares_ += error * error;
    wanted_squares_ += value * value;
  }
}

double Difference::relative_largest() const {
  return squares_ > 0 ? largest_ / largest_wanted_ : squares_;
}

double Difference::relative_norm() const {
  return squares_ > 0 ? std::sqrt(squares_ / wanted_squares_) : squares_;
}

void Verdicts::check(const std::string& what, double error, double limit) {
  const bool passed = error <= limit;
  ++checks_;
  failures_ += !passed;
  std::printf("%-6s %-52s error %.2e, limit %.2e\n", passed ? "ok" : "FAILED", what.c_str(), error,
              limit);
  std::fflush(stdout);
}

int Verdicts::conclude() const {
  if (failures_ == 0 && checks_ > 0) {
    std::printf("all %d checks passed\n", checks_);
    return kExitOk;
  }
  std::printf("%d of %d checks FAILED\n", failures_, checks_);
  return kExitFailed;
}

}  // namespace gpt2
