#include "gpt2/model/ranks.h"

#include <cstdio>

namespace gpt2 {

void Ranks::fail(const std::string& message, int) {
  std::fflush(stdout);
  std::fprintf(stderr, "%s\n", message.c_str());
  std::fflush(stderr);
}

}  // namespace gpt2
