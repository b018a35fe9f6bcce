#pragma once

#include "gpt2/model/backend.h"

namespace gpt2 {

// Each operation of ops.h as the plainest loops, in double, with the C library's functions. It
// judges the CPU's kernels, and with 16-bit storage it runs the trainer's GPU-only paths anywhere.
BackendFactory plain_backend(DType precision);

}  // namespace gpt2
