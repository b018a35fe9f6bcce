// What AVX2 and AVX-512 share.
#pragma once

// gcc 12 warns about the deliberately undefined operands inside its own intrinsics.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#else
#include <immintrin.h>
#endif

#include "gpt2/cpu/kernels/prelude.h"

namespace gpt2::cpu {
namespace {

GPT2_INLINE void prefetch(const float* address) {
  _mm_prefetch(reinterpret_cast<const char*>(address), _MM_HINT_T1);
}

constexpr int kBlock = 8;

GPT2_INLINE void transpose_block(float* out, std::size_t out_stride, const float* in,
                                 std::size_t in_stride) {
  GPT2_UNROLL
  for (int half = 0; half < 2; ++half, in += 4, out += 4 * out_stride) {
    // Rows i and i + 4 share a register, which leaves two 4 x 4 transposes side by side.
    __m256 r[4];
    GPT2_UNROLL
    for (int i = 0; i < 4; ++i) {
      r[i] = _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(in + i * in_stride)),
                                  _mm_loadu_ps(in + (i + 4) * in_stride), 1);
    }
    const __m256 low01 = _mm256_unpacklo_ps(r[0], r[1]), high01 = _mm256_unpackhi_ps(r[0], r[1]);
    const __m256 low23 = _mm256_unpacklo_ps(r[2], r[3]), high23 = _mm256_unpackhi_ps(r[2], r[3]);
    _mm256_storeu_ps(out, _mm256_shuffle_ps(low01, low23, 0x44));
    _mm256_storeu_ps(out + out_stride, _mm256_shuffle_ps(low01, low23, 0xee));
    _mm256_storeu_ps(out + 2 * out_stride, _mm256_shuffle_ps(high01, high23, 0x44));
    _mm256_storeu_ps(out + 3 * out_stride, _mm256_shuffle_ps(high01, high23, 0xee));
  }
}

}  // namespace
}  // namespace gpt2::cpu
