// Matrix products through cuBLASLt.
#pragma once

#include <memory>
#include <string>

#include "gpt2/cuda/device.h"
#include "gpt2/model/ops.h"

namespace gpt2::cuda {

// A row-major matrix, or the transpose of one.
struct Factor {
  Tensor values;
  bool transposed = false;
};

// out (rows, columns) = left (rows, depth) * right (depth, columns) + bias (columns)
struct Product {
  Tensor out;
  Factor left, right;
  int rows = 0, columns = 0, depth = 0;
  Tensor bias;  // optional
  Write write = Write::overwrite;
};

// Each shape gets the library's first choice of algorithm. Choosing by a stopwatch would let two
// runs sum in different orders.
class Products {
 public:
  // `tf32` lets fp32 products round their factors to ten bits of fraction.
  Products(const Device& device, bool tf32);
  ~Products();

  void multiply(const Product& product);

  // The name and version of the library that is loaded.
  static std::string library();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpt2::cuda
