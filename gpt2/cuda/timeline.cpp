#include "gpt2/cuda/timeline.h"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>

namespace gpt2::cuda {

ProfilerRange::ProfilerRange(const char* name) { nvtxRangePushA(name); }
ProfilerRange::~ProfilerRange() { nvtxRangePop(); }

void Timeline::begin(const char* name) {
  if (depth_ == 0) phase_ = name;
  if (timing_ && depth_ == 1) {
    stretches_.push_back(
        {phase_, name, make_event(cudaEventDefault), make_event(cudaEventDefault)});
    check(cudaEventRecord(stretches_.back().start.get(), device_.stream()), "timing");
  }
  ++depth_;
  nvtxRangePushA(name);
}

void Timeline::end() noexcept {
  nvtxRangePop();
  --depth_;
  // A failure shows in finish_timing().
  if (timing_ && depth_ == 1) cudaEventRecord(stretches_.back().stop.get(), device_.stream());
}

void Timeline::start_timing() {
  stretches_.clear();
  timing_ = true;
}

std::vector<ScopeTime> Timeline::finish_timing() {
  timing_ = false;
  device_.synchronize();
  std::vector<ScopeTime> times;
  for (const Stretch& stretch : stretches_) {
    auto time = std::find_if(times.begin(), times.end(), [&](const ScopeTime& known) {
      return known.phase == stretch.phase && known.name == stretch.name;
    });
    if (time == times.end()) time = times.insert(time, {stretch.phase, stretch.name});
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, stretch.start.get(), stretch.stop.get()), "timing");
    ++time->calls;
    time->seconds += milliseconds / 1e3;
  }
  stretches_.clear();
  return times;
}

}  // namespace gpt2::cuda
