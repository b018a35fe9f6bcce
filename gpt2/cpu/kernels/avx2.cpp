#include "gpt2/cpu/kernels/prelude.h"

#ifdef GPT2_X86_64

#include "gpt2/cpu/kernels/pair.h"
#include "gpt2/cpu/kernels/x86.h"

namespace gpt2::cpu {
namespace {

constexpr int kTileRows = 6, kTileVecs = 1, kTileSteps = 16;

struct Ymm {
  static GPT2_INLINE Ymm splat(float x) { return {_mm256_set1_ps(x)}; }
  static GPT2_INLINE Ymm load(const float* from) { return {_mm256_loadu_ps(from)}; }

  __m256 all;
};

GPT2_INLINE void store(float* to, Ymm a) { _mm256_storeu_ps(to, a.all); }
GPT2_INLINE Ymm operator+(Ymm a, Ymm b) { return {_mm256_add_ps(a.all, b.all)}; }
GPT2_INLINE Ymm operator-(Ymm a, Ymm b) { return {_mm256_sub_ps(a.all, b.all)}; }
GPT2_INLINE Ymm operator*(Ymm a, Ymm b) { return {_mm256_mul_ps(a.all, b.all)}; }
GPT2_INLINE Ymm operator/(Ymm a, Ymm b) { return {_mm256_div_ps(a.all, b.all)}; }
GPT2_INLINE Ymm fused(Ymm a, Ymm b, Ymm c) { return {_mm256_fmadd_ps(a.all, b.all, c.all)}; }
GPT2_INLINE Ymm root(Ymm a) { return {_mm256_sqrt_ps(a.all)}; }
GPT2_INLINE Ymm larger(Ymm a, Ymm b) { return {_mm256_max_ps(a.all, b.all)}; }
GPT2_INLINE Ymm smaller(Ymm a, Ymm b) { return {_mm256_min_ps(a.all, b.all)}; }
GPT2_INLINE Ymm to_exponent(Ymm a) {
  return {_mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a.all), 23))};
}

using Vec = Pair<Ymm>;

GPT2_INLINE Vec splat(float x) { return Vec::splat(x); }
GPT2_INLINE Vec load(const float* from) { return Vec::load(from); }

}  // namespace
}  // namespace gpt2::cpu

#include "gpt2/cpu/kernels/table.h"

const gpt2::cpu::Kernels gpt2::cpu::kAvx2Kernels = kTable;

#endif
