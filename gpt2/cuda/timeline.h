// Named stretches of a stream's work, for NVIDIA's profilers and for our own table of times.
#pragma once

#include <string>
#include <vector>

#include "gpt2/cuda/device.h"

namespace gpt2::cuda {

// The card's time in all scopes of one name.
struct ScopeTime {
  std::string phase;  // the outer scope
  std::string name;
  int calls = 0;
  double seconds = 0;
};

// An NVTX range that lasts as long as the object, and is no scope of a Timeline.
class ProfilerRange {
 public:
  explicit ProfilerRange(const char* name);
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange();
};

class Timeline {
 public:
  explicit Timeline(const Device& device) : device_(device) {}

  // Scopes nest, and each is an NVTX range. `name` must outlive the timeline.
  void begin(const char* name);
  void end() noexcept;

  // Times the second level of scopes with events, from one call to the other. Both are made outside
  // any scope. The result is in order of first appearance.
  void start_timing();
  std::vector<ScopeTime> finish_timing();

 private:
  struct Stretch {
    const char* phase;
    const char* name;
    Event start, stop;
  };

  const Device& device_;
  bool timing_ = false;
  int depth_ = 0;
  const char* phase_ = nullptr;
  std::vector<Stretch> stretches_;
};

}  // namespace gpt2::cuda
