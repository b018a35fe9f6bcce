// Storage types, and conversion between them on the host.
#pragma once

#include <cstddef>

namespace gpt2 {

enum class DType { fp32, bf16, fp16, int32 };

constexpr std::size_t size_of(DType type) {
  return type == DType::bf16 || type == DType::fp16 ? 2 : 4;
}

// "fp32", "bf16", "fp16" or "int32".
const char* name_of(DType type);

// Both take a floating-point type and host memory. Narrowing rounds to nearest, ties to even.
void widen(float* out, const void* in, DType in_type, std::size_t count);
void narrow(void* out, DType out_type, const float* in, std::size_t count);

}  // namespace gpt2
