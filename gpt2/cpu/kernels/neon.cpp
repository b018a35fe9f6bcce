#include "gpt2/cpu/kernels/prelude.h"

#ifdef GPT2_ARM64

#include <arm_neon.h>

#include "gpt2/cpu/kernels/pair.h"

namespace gpt2::cpu {
namespace {

constexpr int kTileRows = 5, kTileVecs = 1, kTileSteps = 8;

struct Quad {
  static GPT2_INLINE Quad splat(float x) { return {vdupq_n_f32(x)}; }
  static GPT2_INLINE Quad load(const float* from) { return {vld1q_f32(from)}; }

  float32x4_t all;
};

GPT2_INLINE void store(float* to, Quad a) { vst1q_f32(to, a.all); }
GPT2_INLINE Quad operator+(Quad a, Quad b) { return {vaddq_f32(a.all, b.all)}; }
GPT2_INLINE Quad operator-(Quad a, Quad b) { return {vsubq_f32(a.all, b.all)}; }
GPT2_INLINE Quad operator*(Quad a, Quad b) { return {vmulq_f32(a.all, b.all)}; }
GPT2_INLINE Quad operator/(Quad a, Quad b) { return {vdivq_f32(a.all, b.all)}; }
GPT2_INLINE Quad fused(Quad a, Quad b, Quad c) { return {vfmaq_f32(c.all, a.all, b.all)}; }
GPT2_INLINE Quad root(Quad a) { return {vsqrtq_f32(a.all)}; }
// NEON's own maximum and minimum treat NaN and signed zeros differently from x86's.
GPT2_INLINE Quad larger(Quad a, Quad b) {
  return {vbslq_f32(vcgtq_f32(a.all, b.all), a.all, b.all)};
}
GPT2_INLINE Quad smaller(Quad a, Quad b) {
  return {vbslq_f32(vcltq_f32(a.all, b.all), a.all, b.all)};
}
GPT2_INLINE Quad to_exponent(Quad a) {
  return {vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(a.all), 23))};
}

using Vec = Pair<Pair<Quad>>;

GPT2_INLINE Vec splat(float x) { return Vec::splat(x); }
GPT2_INLINE Vec load(const float* from) { return Vec::load(from); }

GPT2_INLINE void prefetch([[maybe_unused]] const float* address) {
#ifdef __GNUC__
  __builtin_prefetch(address, 0, 2);
#endif
}

constexpr int kBlock = 4;

GPT2_INLINE void transpose_block(float* out, std::size_t out_stride, const float* in,
                                 std::size_t in_stride) {
  const float32x4x2_t even = vzipq_f32(vld1q_f32(in), vld1q_f32(in + 2 * in_stride));
  const float32x4x2_t odd = vzipq_f32(vld1q_f32(in + in_stride), vld1q_f32(in + 3 * in_stride));
  for (int half = 0; half < 2; ++half) {
    const float32x4x2_t columns = vzipq_f32(even.val[half], odd.val[half]);
    vst1q_f32(out + 2 * half * out_stride, columns.val[0]);
    vst1q_f32(out + (2 * half + 1) * out_stride, columns.val[1]);
  }
}

}  // namespace
}  // namespace gpt2::cpu

#include "gpt2/cpu/kernels/table.h"

const gpt2::cpu::Kernels gpt2::cpu::kNeonKernels = kTable;

#endif
