#include "gpt2/base/dtype.h"

#include <cstdint>
#include <cstring>

#include "gpt2/base/math.h"

namespace gpt2 {
namespace {

float from_bf16(std::uint16_t half) { return bit_cast<float>(std::uint32_t{half} << 16); }

float from_fp16(std::uint16_t half) {
  const std::uint32_t sign = (half & 0x8000u) << 16;
  const std::uint32_t shifted = (half & 0x7fffu) << 13;
  if ((half & 0x7c00u) == 0x7c00u) return bit_cast<float>(sign | 0x7f800000u | shifted);
  // The product moves the exponent's bias from 15 to 127, and is exact for subnormals too.
  return bit_cast<float>(sign | shifted) * 0x1p112f;
}

std::uint32_t shift_to_nearest_even(std::uint32_t bits, int shift) {
  return (bits + (1u << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

std::uint16_t to_bf16(float value) {
  const auto bits = bit_cast<std::uint32_t>(value);
  const bool is_nan = (bits & 0x7fffffffu) > 0x7f800000u;
  return static_cast<std::uint16_t>(is_nan ? 0x7fc0u : shift_to_nearest_even(bits, 16));
}

std::uint16_t to_fp16(float value) {
  if (value != value) return 0x7e00;
  const std::uint32_t sign = (bit_cast<std::uint32_t>(value) >> 16) & 0x8000u;
  const std::uint32_t bits = bit_cast<std::uint32_t>(value) & 0x7fffffffu;
  const float size = bit_cast<float>(bits);
  std::uint32_t half = 0x7c00;
  if (size < 0x1p-14f) {
    // Floats near 0.5 are spaced like fp16's subnormals, so the addition does the rounding.
    half = bit_cast<std::uint32_t>(size + 0.5f) - bit_cast<std::uint32_t>(0.5f);
  } else if (size < 65520.0f) {
    half = shift_to_nearest_even(bits - (112u << 23), 13);
  }
  return static_cast<std::uint16_t>(sign | half);
}

}  // namespace

const char* name_of(DType type) {
  constexpr const char* kNames[] = {"fp32", "bf16", "fp16", "int32"};
  return kNames[static_cast<int>(type)];
}

void widen(float* out, const void* in, DType in_type, std::size_t count) {
  const auto* halves = static_cast<const std::uint16_t*>(in);
  if (in_type == DType::bf16) {
    for (std::size_t i = 0; i < count; ++i) out[i] = from_bf16(halves[i]);
  } else if (in_type == DType::fp16) {
    for (std::size_t i = 0; i < count; ++i) out[i] = from_fp16(halves[i]);
  } else {
    std::memcpy(out, in, count * sizeof(float));
  }
}

void narrow(void* out, DType out_type, const float* in, std::size_t count) {
  auto* halves = static_cast<std::uint16_t*>(out);
  if (out_type == DType::bf16) {
    for (std::size_t i = 0; i < count; ++i) halves[i] = to_bf16(in[i]);
  } else if (out_type == DType::fp16) {
    for (std::size_t i = 0; i < count; ++i) halves[i] = to_fp16(in[i]);
  } else {
    std::memcpy(out, in, count * sizeof(float));
  }
}

}  // namespace gpt2
