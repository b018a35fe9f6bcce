#include "gpt2/cpu/workers.h"

#ifdef _OPENMP
#include <omp.h>
#endif

#include <algorithm>
#include <cstdint>
#include <exception>

namespace gpt2::cpu {
namespace {

// Work of about ten microseconds, below which waking another thread does not pay.
constexpr std::size_t kWorthAThread = 32 * 1024;

}  // namespace

Workers::Workers(const Kernels& isa_kernels, int threads)
    : kernels(isa_kernels), scratch_(threads) {}

int Workers::default_threads() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return 1;
#endif
}

void Workers::run(int count, [[maybe_unused]] std::size_t cost, const Task& task) const {
#ifdef _OPENMP
  const int team = threads();
  if (team > 1 && count > 1 && count * cost >= 2 * kWorthAThread) {
    std::vector<std::exception_ptr> failures(team);
#pragma omp parallel for schedule(dynamic, 1) num_threads(team)
    for (int index = 0; index < count; ++index) {
      const int thread = omp_get_thread_num();
      try {
        if (!failures[thread]) task(index, thread);
      } catch (...) {
        failures[thread] = std::current_exception();
      }
    }
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
    return;
  }
#endif
  for (int index = 0; index < count; ++index) task(index, 0);
}

void Workers::run_ranges(std::size_t count, std::size_t cost, int step, const Range& range) const {
  const std::size_t length = (kWorthAThread / (cost * step) + 1) * step;
  run(static_cast<int>((count + length - 1) / length), length * cost, [&](int index, int) {
    const std::size_t first = index * length;
    range(first, static_cast<int>(std::min(length, count - first)));
  });
}

float* Workers::scratch(int thread, std::size_t floats) {
  constexpr std::size_t kLine = 64 / sizeof(float);
  std::vector<float>& memory = scratch_[thread];
  if (memory.size() < floats + kLine) memory.resize(floats + kLine);
  const std::size_t misalignment = reinterpret_cast<std::uintptr_t>(memory.data()) / sizeof(float);
  return memory.data() + (kLine - misalignment % kLine);
}

}  // namespace gpt2::cpu
