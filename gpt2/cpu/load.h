#pragma once

#include <vector>

#include "gpt2/base/source.h"
#include "gpt2/cpu/workers.h"
#include "gpt2/model/ops.h"

namespace gpt2::cpu {

// Backend::load into fp32 tensors, on all threads.
void load_tensors(Workers& workers, const Source& source, const std::vector<Transfer>& transfers);

}  // namespace gpt2::cpu
