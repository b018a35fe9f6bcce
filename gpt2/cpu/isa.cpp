#include "gpt2/cpu/isa.h"

#if defined(GPT2_X86_64) && defined(_MSC_VER)
#include <intrin.h>
#endif

#include "gpt2/base/system.h"
#include "gpt2/base/text.h"

namespace gpt2::cpu {

std::vector<Isa> built_isas() {
  std::vector<Isa> isas = {{"scalar", &kScalarKernels, true}};
#if defined(GPT2_X86_64)
#ifdef _MSC_VER
  const auto has = [](unsigned long long bits, unsigned mask) { return (bits & mask) == mask; };
  int top[4], basic[4], extended[4] = {};
  __cpuid(top, 0);
  __cpuid(basic, 1);
  if (top[0] >= 7) __cpuidex(extended, 7, 0);
  constexpr unsigned kFmaXsaveAvx = 1u << 12 | 1u << 27 | 1u << 28;
  // The registers that the operating system saves.
  const unsigned long long saved = has(basic[2], kFmaXsaveAvx) ? _xgetbv(0) : 0;
  // /arch:AVX2 may also emit BMI1 and BMI2, and /arch:AVX512 the DQ, CD, BW and VL extensions.
  const bool avx2 = has(saved, 0x06) && has(extended[1], 0x00000128);
  const bool avx512 = avx2 && has(saved, 0xe6) && has(extended[1], 0xd0030000);
#else
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f");
#endif
  isas.push_back({"avx2", &kAvx2Kernels, avx2});
  isas.push_back({"avx512", &kAvx512Kernels, avx512});
#elif defined(GPT2_ARM64)
  isas.push_back({"neon", &kNeonKernels, true});
#endif
  return isas;
}

Isa chosen_isa() {
  const std::string wanted = environment("GPT2_ISA");
  std::string choices;
  Isa fastest{};
  for (const Isa& isa : built_isas()) {
    if (!isa.supported) continue;
    if (wanted == isa.name) return isa;
    choices += concat({choices.empty() ? "" : ", ", isa.name});
    fastest = isa;
  }
  if (wanted.empty()) return fastest;
  reject({"GPT2_ISA is ", quote(wanted),
          ", which is not an instruction set of this CPU. Unset it, ",
          "or choose one of: ", choices, "."});
}

}  // namespace gpt2::cpu
