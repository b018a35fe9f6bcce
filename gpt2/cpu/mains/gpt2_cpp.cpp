#include "gpt2/apps/apps.h"
#include "gpt2/cpu/backend.h"

int main(int argc, char** argv) {
  return gpt2::generate_main("gpt2_cpp", {gpt2::cpu::factory()}, argc, argv);
}
