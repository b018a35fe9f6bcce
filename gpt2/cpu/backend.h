#pragma once

#include <memory>

#include "gpt2/cpu/isa.h"
#include "gpt2/model/backend.h"

namespace gpt2::cpu {

// The fp32 back end on the host's cores. It follows GPT2_ISA and OMP_NUM_THREADS.
BackendFactory factory();

// The same, with both chosen by the caller. Without OpenMP, one thread does the work of all.
// The machine's memory is divided among `local_ranks`.
std::unique_ptr<Backend> make_backend(const Isa& isa, int threads, int local_ranks = 1);

}  // namespace gpt2::cpu
