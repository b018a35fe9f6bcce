// The kernels that do not depend on the storage type.
#pragma once

#include <vector>

#include "gpt2/cuda/device.h"
#include "gpt2/model/ops.h"

namespace gpt2::cuda::kernels {

// Writes elements [first, first + count) of a stored matrix, which are at `from` on the card, to
// their places in transfer.to.
void convert(const Device& device, const Transfer& transfer, const void* from, std::size_t first,
             std::size_t count);

// Whether the program holds machine code for the current card, or PTX that the driver can compile.
bool runs_on_current_card();

// Those compiled for, such as 75 and 90.
std::vector<int> architectures();

}  // namespace gpt2::cuda::kernels
