// Helpers over Vec: partial vectors, reductions in one fixed order, and the exponential.
#pragma once

namespace gpt2::cpu {
namespace {

constexpr int kLanes = 16;

constexpr int least(int a, int b) { return a < b ? a : b; }

// Copies `count` floats, and fills the rest of `size`. Out of line, as only ragged ends need it.
GPT2_NOINLINE void copy_padded(float* to, const float* from, int count, int size, float fill) {
  for (int i = 0; i < size; ++i) to[i] = i < count ? from[i] : fill;
}

// The forms with a count touch only that many floats, and take any count from 1 up.
GPT2_INLINE Vec load(const float* from, int count, float fill = 0) {
  if (count >= kLanes) return load(from);
  float lanes[kLanes];
  copy_padded(lanes, from, count, kLanes, fill);
  return load(lanes);
}

GPT2_INLINE void store(float* to, Vec a, int count) {
  if (count >= kLanes) return store(to, a);
  float lanes[kLanes];
  store(lanes, a);
  copy_padded(to, lanes, count, count, 0);
}

GPT2_INLINE float sum_lanes(Vec a) {
  float lanes[kLanes], eight[8], four[4];
  store(lanes, a);
  for (int i = 0; i < 8; ++i) eight[i] = lanes[i] + lanes[i + 8];
  for (int i = 0; i < 4; ++i) four[i] = eight[i] + eight[i + 4];
  return (four[0] + four[2]) + (four[1] + four[3]);
}

GPT2_INLINE float largest_lane(Vec a) {
  float lanes[kLanes];
  store(lanes, a);
  float largest = lanes[0];
  for (const float lane : lanes) largest = lane > largest ? lane : largest;
  return largest;
}

// exp(x) to about one unit in the last place. NaN stays NaN. x is clamped to +-60, beyond which no
// caller can tell the difference; that keeps slow subnormal numbers out of the products after it.
GPT2_INLINE Vec exponential(Vec x) {
  x = smaller(splat(60.0f), larger(splat(-60.0f), x));
  // Adding 1.5 * 2^23 rounds to a whole number and leaves it, biased by 127, in the low bits.
  const Vec magic = splat(12582912.0f + 127);
  const Vec biased = fused(x, splat(1.44269504f), magic);
  const Vec twos = biased - magic;
  const Vec rest = fused(twos, splat(2.12194440e-4f), fused(twos, splat(-0.693359375f), x));
  Vec series = fused(splat(1.0f / 5040), rest, splat(1.0f / 720));
  series = fused(series, rest, splat(1.0f / 120));
  series = fused(series, rest, splat(1.0f / 24));
  series = fused(series, rest, splat(1.0f / 6));
  series = fused(series, rest, splat(0.5f));
  series = fused(series, rest, splat(1.0f));
  series = fused(series, rest, splat(1.0f));
  return series * to_exponent(biased);
}

}  // namespace
}  // namespace gpt2::cpu
