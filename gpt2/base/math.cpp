#include "gpt2/base/math.h"

#include <cmath>

namespace gpt2 {
namespace {

constexpr double kLn2 = 0.6931471805599453;
constexpr double kPi = 3.141592653589793;

}  // namespace

double portable_exp(double x) {
  if (!(x > -700)) return x < 0 ? 0 : x;
  const double twos = std::floor(x / kLn2 + 0.5);
  const double rest = x - twos * kLn2;
  double series = 1;
  for (int n = 13; n > 0; --n) series = 1 + series * (rest / n);
  return series * bit_cast<double>(static_cast<std::uint64_t>(twos + 1023) << 52);
}

double portable_log(double x) {
  if (!std::isfinite(x)) return x;
  int twos = 0;
  double fraction = std::frexp(x, &twos);
  if (fraction < 0.7) {
    fraction *= 2;
    --twos;
  }
  const double z = (fraction - 1) / (fraction + 1);  // log(fraction) = 2 atanh(z)
  double series = 0;
  for (int n = 21; n > 0; n -= 2) series = 1.0 / n + series * (z * z);
  return twos * kLn2 + 2 * z * series;
}

double portable_cos_pi(double x) {
  const double angle = kPi * (0.5 - x);  // whose sine is wanted
  double series = 1;
  for (int n = 22; n > 0; n -= 2) series = 1 - series * (angle * angle) / (n * (n + 1));
  return angle * series;
}

double portable_pow(double base, std::uint64_t exponent) {
  double result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

// SplitMix64, jumped straight to its `counter`th output.
std::uint64_t random_bits(std::uint64_t seed, std::uint64_t counter) {
  std::uint64_t z = seed + (counter + 1) * 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return z ^ (z >> 31);
}

double random_uniform(std::uint64_t seed, std::uint64_t counter) {
  return static_cast<double>(random_bits(seed, counter) >> 11) * 0x1p-53;
}

// A sum of four uniform numbers: bell-shaped enough for initial weights, at one hash each.
float random_bell(std::uint64_t seed, std::uint64_t counter) {
  const std::uint64_t bits = random_bits(seed, counter);
  int sum = -2 * 65535;
  for (int shift = 0; shift < 64; shift += 16) sum += static_cast<int>((bits >> shift) & 0xffff);
  return static_cast<float>(sum) * (1.7320508f / 65536);
}

}  // namespace gpt2
