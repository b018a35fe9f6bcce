// Choosing an instruction set at run time.
#pragma once

#include <vector>

#include "gpt2/cpu/kernels.h"

namespace gpt2::cpu {

struct Isa {
  const char* name;
  const Kernels* kernels;
  bool supported;  // by this CPU and operating system
};

// The sets in this build, slowest first.
std::vector<Isa> built_isas();

// The one that GPT2_ISA names, or else the fastest. Throws an InputError if that cannot run here.
Isa chosen_isa();

}  // namespace gpt2::cpu
