#include "gpt2/apps/apps.h"
#include "gpt2/cuda/backend.h"

int main(int argc, char** argv) {
  return gpt2::train_main(GPT2_PROGRAM, gpt2::cuda::factory(), argc, argv);
}
