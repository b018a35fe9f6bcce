#pragma once

#include <memory>

#include "gpt2/model/backend.h"

namespace gpt2 {

// Sums a back end's tensors through `ranks`: in place if they are in host memory, else in copies.
std::unique_ptr<Reducer> make_host_reducer(Backend& backend, Ranks& ranks);

}  // namespace gpt2
