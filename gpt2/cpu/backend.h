#pragma once

#include "gpt2/model/backend.h"

namespace gpt2::cpu {

// The fp32 back end on the host's cores. GPT2_ISA forces an instruction set.
BackendFactory factory();

}  // namespace gpt2::cpu
