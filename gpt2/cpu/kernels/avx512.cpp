#include "gpt2/cpu/kernels/prelude.h"

#ifdef GPT2_X86_64

#include "gpt2/cpu/kernels/x86.h"

namespace gpt2::cpu {
namespace {

constexpr int kTileRows = 8, kTileVecs = 3, kTileSteps = 8;

struct Vec {
  __m512 all;
};

GPT2_INLINE Vec splat(float x) { return {_mm512_set1_ps(x)}; }
GPT2_INLINE Vec load(const float* from) { return {_mm512_loadu_ps(from)}; }
GPT2_INLINE void store(float* to, Vec a) { _mm512_storeu_ps(to, a.all); }
GPT2_INLINE Vec operator+(Vec a, Vec b) { return {_mm512_add_ps(a.all, b.all)}; }
GPT2_INLINE Vec operator-(Vec a, Vec b) { return {_mm512_sub_ps(a.all, b.all)}; }
GPT2_INLINE Vec operator*(Vec a, Vec b) { return {_mm512_mul_ps(a.all, b.all)}; }
GPT2_INLINE Vec operator/(Vec a, Vec b) { return {_mm512_div_ps(a.all, b.all)}; }
GPT2_INLINE Vec fused(Vec a, Vec b, Vec c) { return {_mm512_fmadd_ps(a.all, b.all, c.all)}; }
GPT2_INLINE Vec root(Vec a) { return {_mm512_sqrt_ps(a.all)}; }
GPT2_INLINE Vec larger(Vec a, Vec b) { return {_mm512_max_ps(a.all, b.all)}; }
GPT2_INLINE Vec smaller(Vec a, Vec b) { return {_mm512_min_ps(a.all, b.all)}; }
GPT2_INLINE Vec to_exponent(Vec a) {
  return {_mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(a.all), 23))};
}

}  // namespace
}  // namespace gpt2::cpu

#include "gpt2/cpu/kernels/table.h"

const gpt2::cpu::Kernels gpt2::cpu::kAvx512Kernels = kTable;

#endif
