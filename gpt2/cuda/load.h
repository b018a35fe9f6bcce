#pragma once

#include <vector>

#include "gpt2/base/source.h"
#include "gpt2/cuda/device.h"
#include "gpt2/model/ops.h"

namespace gpt2::cuda {

// Backend::load. Several threads read into pinned buffers while the card copies, converts and
// transposes what they read before. Returns when all has arrived.
void load_tensors(Device& device, const Source& source, const std::vector<Transfer>& transfers);

}  // namespace gpt2::cuda
