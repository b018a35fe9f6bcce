// The linear layers' matrix products. The build links one of two implementations: the built-in
// kernels, or a vendor's BLAS.
#pragma once

#include <string>

#include "gpt2/cpu/workers.h"

namespace gpt2::cpu {

// On all threads.
void multiply(Workers& workers, const Product& product);

// The BLAS that is linked, or nothing.
std::string blas_library();

}  // namespace gpt2::cpu
