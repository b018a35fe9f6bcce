#pragma once

#include <cstddef>
#include <vector>

#include "gpt2/model/backend.h"

namespace gpt2 {

// Many tensors in one zeroed allocation, so that running out of memory reports the whole need.
class Arena {
 public:
  explicit Arena(Backend& backend) : backend_(backend) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // `tensor` must stay where it is until commit() has filled it in.
  void plan(Tensor& tensor, DType type, std::size_t count);

  // Makes `tensor` the same memory as one that is planned already.
  void share(Tensor& tensor, const Tensor& planned);

  void commit();
  std::size_t bytes() const { return bytes_; }

 private:
  struct Place {
    Tensor* tensor;
    std::size_t offset;
  };

  Backend& backend_;
  std::vector<Place> places_;
  std::size_t bytes_ = 0;
  void* memory_ = nullptr;
};

}  // namespace gpt2
