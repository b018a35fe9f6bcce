// A vector made of two narrower ones, for registers of fewer than 16 floats.
#pragma once

#include "gpt2/cpu/kernels/prelude.h"

namespace gpt2::cpu {
namespace {

template <typename Half>
struct Pair {
  static constexpr int kHalf = sizeof(Half) / sizeof(float);

  static GPT2_INLINE Pair splat(float x) { return {Half::splat(x), Half::splat(x)}; }
  static GPT2_INLINE Pair load(const float* from) {
    return {Half::load(from), Half::load(from + kHalf)};
  }
  friend GPT2_INLINE void store(float* to, Pair a) {
    store(to, a.low);
    store(to + kHalf, a.high);
  }
  friend GPT2_INLINE Pair operator+(Pair a, Pair b) { return {a.low + b.low, a.high + b.high}; }
  friend GPT2_INLINE Pair operator-(Pair a, Pair b) { return {a.low - b.low, a.high - b.high}; }
  friend GPT2_INLINE Pair operator*(Pair a, Pair b) { return {a.low * b.low, a.high * b.high}; }
  friend GPT2_INLINE Pair operator/(Pair a, Pair b) { return {a.low / b.low, a.high / b.high}; }
  friend GPT2_INLINE Pair fused(Pair a, Pair b, Pair c) {
    return {fused(a.low, b.low, c.low), fused(a.high, b.high, c.high)};
  }
  friend GPT2_INLINE Pair root(Pair a) { return {root(a.low), root(a.high)}; }
  friend GPT2_INLINE Pair larger(Pair a, Pair b) {
    return {larger(a.low, b.low), larger(a.high, b.high)};
  }
  friend GPT2_INLINE Pair smaller(Pair a, Pair b) {
    return {smaller(a.low, b.low), smaller(a.high, b.high)};
  }
  friend GPT2_INLINE Pair to_exponent(Pair a) { return {to_exponent(a.low), to_exponent(a.high)}; }

  Half low, high;
};

}  // namespace
}  // namespace gpt2::cpu
