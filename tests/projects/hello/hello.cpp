// Prints how it was built and its arguments. `hello exit N` ends with that status.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "greeting.h"

int main(int argc, char** argv) {
  std::puts(GREETING);
#ifdef _OPENMP
  std::puts("openmp");
#endif
#ifndef NDEBUG
  std::puts("debug");
#endif
#ifdef __clang__
  std::puts("clang");
#endif
  for (int i = 1; i < argc; ++i) std::printf("argument %s\n", argv[i]);
  return argc == 3 && std::strcmp(argv[1], "exit") == 0 ? std::atoi(argv[2]) : 0;
}
