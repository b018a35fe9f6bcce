#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "gpt2/cpu/kernels.h"

namespace gpt2::cpu {

// The threads, each with scratch memory of its own. Work is only ever split over outputs, never
// inside a sum, so results do not depend on how many threads there are or on who takes which task.
class Workers {
 public:
  using Task = std::function<void(int index, int thread)>;
  using Range = std::function<void(std::size_t first, int count)>;

  Workers(const Kernels& isa_kernels, int threads);

  // What OpenMP would use, which follows OMP_NUM_THREADS; 1 without OpenMP.
  static int default_threads();

  int threads() const { return static_cast<int>(scratch_.size()); }

  // Runs tasks 0 to count - 1, and passes on an exception of theirs. `cost` is the rough number of
  // floats that one task touches; a cheap job stays on the calling thread.
  void run(int count, std::size_t cost, const Task& task) const;

  // Covers `count` items of `cost` floats each, in ranges that start at multiples of `step`.
  void run_ranges(std::size_t count, std::size_t cost, int step, const Range& range) const;

  // At least `floats`, on a cache line's boundary, until this thread's next call.
  float* scratch(int thread, std::size_t floats);

  const Kernels& kernels;

 private:
  std::vector<std::vector<float>> scratch_;
};

constexpr int divide_up(int a, int b) { return (a + b - 1) / b; }

}  // namespace gpt2::cpu
