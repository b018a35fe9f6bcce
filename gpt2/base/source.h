#pragma once

#include <cstddef>
#include <cstdint>

namespace gpt2 {

// Bytes to load from: a file, or a generator of random weights.
class Source {
 public:
  virtual ~Source() = default;

  // Fills all of `out` or throws an Error. Several threads may call this at once. Offsets and sizes
  // are whole numbers of the stored elements.
  virtual void read(std::uint64_t offset, void* out, std::size_t bytes) const = 0;
};

}  // namespace gpt2
