// Attention through cuDNN, in bf16 or fp16. Its source is the only file that includes cuDNN's
// frontend, which is slow to compile; so it takes the type from the tensors and includes little.
#pragma once

#include <memory>
#include <string>

#include "gpt2/cuda/device.h"
#include "gpt2/model/ops.h"

namespace gpt2::cuda {

// The first call with each shape builds a graph, which takes about a second.
class CudnnAttention {
 public:
  explicit CudnnAttention(Device& device);
  ~CudnnAttention();

  // cuDNN has no gradient for a sequence of one token.
  static bool takes(const AttentionShape& shape) { return shape.time > 1; }

  void forward(const Attention& op);
  void backward(const AttentionBackward& op);

  // The names and versions of the library that is loaded and of the frontend.
  static std::string library();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpt2::cuda
