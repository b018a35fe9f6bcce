#pragma once

namespace gpt2 {

enum class Decay { cosine, linear, constant, wsd };

// The learning rate: a linear warm-up, then a decay towards `final_fraction` of the peak.
struct Schedule {
  float at(int step) const;  // counting from 0

  double peak = 3e-4;
  double final_fraction = 1;
  int warmup_steps = 0;
  int total_steps = 0;
  Decay decay = Decay::cosine;
};

}  // namespace gpt2
