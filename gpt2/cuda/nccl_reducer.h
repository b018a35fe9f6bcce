// Sums gradients from card to card through NCCL, on a stream beside that of the backward pass.
#pragma once

#include <memory>
#include <string>

#include "gpt2/cuda/device.h"
#include "gpt2/model/ranks.h"

namespace gpt2::cuda {

// All ranks call this together. Throws an InputError if two of them share a card.
std::unique_ptr<Reducer> make_nccl_reducer(const Device& device, Ranks& ranks);

// The name and version of the library that is loaded.
std::string nccl_library();

}  // namespace gpt2::cuda
