#pragma once

#include <vector>

#include "gpt2/tests/workbench.h"

namespace gpt2 {

// What the numbers mean is up to each operation's test.
struct Sizes {
  int a = 0, b = 0, c = 0, d = 0;
};

struct OperationCase {
  const char* name;
  void (*run)(Workbench& bench, Sizes sizes, Write write);
  Sizes sizes;
  Write write;
  bool ragged;  // has widths that are not multiples of 8, which a back end may decline
};

std::vector<OperationCase> operation_cases();

}  // namespace gpt2
