// The kernels in plain C++, for any CPU.
#include <cmath>

#include "gpt2/cpu/kernels/prelude.h"

namespace gpt2::cpu {
namespace {

constexpr int kTileRows = 2, kTileVecs = 1, kTileSteps = 1;

// std::fma is wrong in MinGW, and very slow where the CPU lacks it. In double the product is exact,
// and rounding the sum to odd makes the second rounding, to float, the right one.
GPT2_INLINE float fused_lane(float a, float b, float c) {
  const double product = static_cast<double>(a) * b;
  const double sum = product + c;
  std::uint64_t bits;
  std::memcpy(&bits, &sum, sizeof bits);
  const bool may_be_a_tie = (bits & 0x0fffffff) == 0;
  if (!may_be_a_tie) return static_cast<float>(sum);
  const double part = sum - product;
  const double error = (product - (sum - part)) + (c - part);
  if (error > 0 || error < 0) bits = (error > 0) == (sum > 0) ? bits + 1 : bits - 1;
  return static_cast<float>(bit_cast<double>(bits));
}

struct Vec {
  float lane[16];
};

template <typename Lane>
GPT2_INLINE Vec each_lane(Lane lane) {
  Vec result;
  for (int i = 0; i < 16; ++i) result.lane[i] = lane(i);
  return result;
}

Vec splat(float x) {
  Vec result;
  for (float& lane : result.lane) lane = x;
  return result;
}
Vec load(const float* from) {
  Vec result;
  std::memcpy(result.lane, from, sizeof result.lane);
  return result;
}
void store(float* to, const Vec& a) { std::memcpy(to, a.lane, sizeof a.lane); }
Vec operator+(const Vec& a, const Vec& b) {
  return each_lane([&](int i) { return a.lane[i] + b.lane[i]; });
}
Vec operator-(const Vec& a, const Vec& b) {
  return each_lane([&](int i) { return a.lane[i] - b.lane[i]; });
}
Vec operator*(const Vec& a, const Vec& b) {
  return each_lane([&](int i) { return a.lane[i] * b.lane[i]; });
}
Vec operator/(const Vec& a, const Vec& b) {
  return each_lane([&](int i) { return a.lane[i] / b.lane[i]; });
}
Vec fused(const Vec& a, const Vec& b, const Vec& c) {
  Vec result;
  for (int i = 0; i < 16; ++i) result.lane[i] = fused_lane(a.lane[i], b.lane[i], c.lane[i]);
  return result;
}
Vec root(const Vec& a) {
  return each_lane([&](int i) { return std::sqrt(a.lane[i]); });
}
Vec larger(const Vec& a, const Vec& b) {
  return each_lane([&](int i) { return a.lane[i] > b.lane[i] ? a.lane[i] : b.lane[i]; });
}
Vec smaller(const Vec& a, const Vec& b) {
  return each_lane([&](int i) { return a.lane[i] < b.lane[i] ? a.lane[i] : b.lane[i]; });
}
Vec to_exponent(const Vec& a) {
  return each_lane(
      [&](int i) { return bit_cast<float>(bit_cast<std::uint32_t>(a.lane[i]) << 23); });
}

void prefetch(const float*) {}

constexpr int kBlock = 1;

void transpose_block(float* out, std::size_t, const float* in, std::size_t) { *out = *in; }

}  // namespace
}  // namespace gpt2::cpu

#include "gpt2/cpu/kernels/table.h"

const gpt2::cpu::Kernels gpt2::cpu::kScalarKernels = kTable;
