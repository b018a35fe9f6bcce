// Scalar functions with the same bits everywhere, which the C library's do not have.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace gpt2 {

// Static, because files compiled for different instruction sets must not share one copy.
template <typename To, typename From>
static inline To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// The product of sizes, which may not fit an int.
static constexpr std::size_t area(int rows, int columns) {
  return static_cast<std::size_t>(rows) * static_cast<std::size_t>(columns);
}

// Each is good to about 1e-14.
double portable_exp(double x);     // x <= 700
double portable_log(double x);     // x is a positive normal number, or not finite
double portable_cos_pi(double x);  // cos(pi * x) for 0 <= x <= 1
double portable_pow(double base, std::uint64_t exponent);

// Random numbers are functions of a seed and a counter: there is no state to save or to share.
std::uint64_t random_bits(std::uint64_t seed, std::uint64_t counter);
double random_uniform(std::uint64_t seed, std::uint64_t counter);  // in [0, 1)
float random_bell(std::uint64_t seed, std::uint64_t counter);  // nearly normal; mean 0, variance 1

}  // namespace gpt2
