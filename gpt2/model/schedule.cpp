#include "gpt2/model/schedule.h"

#include <cmath>

#include "gpt2/base/math.h"

namespace gpt2 {

float Schedule::at(int step) const {
  if (step < warmup_steps) return static_cast<float>(peak * (step + 1) / warmup_steps);
  const double done = static_cast<double>(step - warmup_steps) / (total_steps - warmup_steps);
  const double last_fifth = 5.0 * step / total_steps - 4;
  double height = 1;
  if (decay == Decay::cosine) height = (1 + portable_cos_pi(done)) / 2;
  if (decay == Decay::linear) height = 1 - done;
  if (decay == Decay::wsd && last_fifth > 0) height = 1 - std::sqrt(last_fifth);
  return static_cast<float>(peak * (final_fraction + (1 - final_fraction) * height));
}

}  // namespace gpt2
