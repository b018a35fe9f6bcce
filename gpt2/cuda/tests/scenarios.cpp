#include "gpt2/tests/scenarios.h"

#include "gpt2/cpu/backend.h"
#include "gpt2/cuda/backend.h"

int main(int argc, char** argv) {
  return gpt2::scenarios_main(GPT2_PROGRAM, {gpt2::cuda::factory()}, gpt2::cpu::factory(), false,
                              argc, argv);
}
