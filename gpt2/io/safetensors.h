// The index of a safetensors file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpt2/io/input_file.h"

namespace gpt2 {

struct SafeTensor {
  std::string name, dtype;
  std::vector<std::uint64_t> shape;
  std::uint64_t begin = 0, end = 0;  // from the start of the file
};

// The tensors lie inside the file and do not overlap. Whether a shape fits its bytes depends on the
// type, and is for the caller to check.
std::vector<SafeTensor> read_safetensors_index(const InputFile& file);

}  // namespace gpt2
