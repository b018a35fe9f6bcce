// Tests that hold for every back end. A back end's test driver is a main() that calls this.
#pragma once

#include <vector>

#include "gpt2/model/backend.h"

namespace gpt2 {

// The command line is `SCENARIO [--gpu N]`, and runs on each of `tested` in turn:
//
//   operations  every operation at awkward sizes, against `reference`, which is fp32. Inputs are
//               exact in the tested precision, and nothing may be written outside an output.
//               Channels and head sizes are multiples of 8 wherever require_support() asks for it.
//   training    recomputation, accumulation, repeatability, loss scaling and exact resumption
//   published   the ten published losses, from GPT2_MODEL_DIR and GPT2_TOKENS_DIR; on the last only
//
// With `bit_for_bit`, all of `tested` must also give the same bits.
int scenarios_main(const char* program, const std::vector<BackendFactory>& tested,
                   const BackendFactory& reference, bool bit_for_bit, int argc, char** argv);

}  // namespace gpt2
