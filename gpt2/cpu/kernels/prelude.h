// What each instruction set's file starts with. That file then defines, in an unnamed namespace:
//
//   Vec                          16 floats, whatever the width of the registers
//   splat, load, store, + - * /  lane by lane
//   fused(a, b, c)               a * b + c, rounded once
//   root                         the square root
//   larger(a, b), smaller(a, b)  a > b ? a : b and a < b ? a : b, which give b if either is NaN
//   to_exponent                  the bits moved up by 23
//   transpose_block, kBlock      transposes kBlock x kBlock floats
//   prefetch                     a hint
//   kTileRows, kTileVecs         the accumulators that fit its registers
//   kTileSteps                   the steps of a product that are unrolled between two prefetches
//
// and includes table.h, which writes every kernel in those terms.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "gpt2/base/math.h"
#include "gpt2/cpu/kernels.h"

#if defined(_MSC_VER) && !defined(__clang__)
#define GPT2_INLINE __forceinline
#define GPT2_NOINLINE __declspec(noinline)
#define GPT2_UNROLL
#else
#define GPT2_INLINE inline __attribute__((always_inline))
#define GPT2_NOINLINE __attribute__((noinline))
#define GPT2_UNROLL _Pragma("GCC unroll 16")
#endif
