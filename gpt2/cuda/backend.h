// The CUDA back end. It is compiled once for each storage type, and a program links one of them.
#pragma once

#include <memory>

#include "gpt2/cuda/timeline.h"
#include "gpt2/model/backend.h"

namespace gpt2::cuda {

class TimedBackend : public Backend {
 public:
  virtual Timeline& timeline() = 0;
};

BackendFactory factory();

// What factory().create does, for a program that wants the timeline.
std::unique_ptr<TimedBackend> make_backend(const BackendOptions& options);

}  // namespace gpt2::cuda
