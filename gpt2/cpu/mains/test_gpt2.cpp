#include "gpt2/apps/apps.h"
#include "gpt2/cpu/backend.h"

int main(int argc, char** argv) {
  return gpt2::check_main("test_gpt2", gpt2::cpu::factory(), argc, argv);
}
