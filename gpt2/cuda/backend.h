// The CUDA back end. It is compiled once for each storage type, and a program links one of them.
#pragma once

#include "gpt2/cuda/timeline.h"
#include "gpt2/model/backend.h"

namespace gpt2::cuda {

BackendFactory factory();

// `backend` must come from factory().
Timeline& timeline_of(Backend& backend);

}  // namespace gpt2::cuda
