#pragma once

#include <cstddef>

#include "gpt2/base/dtype.h"

namespace gpt2 {

// A view of `count` elements in a back end's memory, row-major. Only the back end may dereference
// `data`. A default Tensor is absent, which is how an operation's optional parts are left out.
struct Tensor {
  void* data = nullptr;
  DType type = DType::fp32;
  std::size_t count = 0;

  explicit operator bool() const { return data != nullptr; }
  std::size_t bytes() const { return count * size_of(type); }

  Tensor slice(std::size_t first, std::size_t length) const {
    return {static_cast<char*>(data) + first * size_of(type), type, length};
  }

  template <typename T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

}  // namespace gpt2
