// Attention, one head to a task.
#pragma once

#include "gpt2/cpu/workers.h"
#include "gpt2/model/ops.h"

namespace gpt2::cpu {

void attend(Workers& workers, const Attention& op);
void attend_backward(Workers& workers, const AttentionBackward& op);
void attend_cached(Workers& workers, const CachedAttention& op);

}  // namespace gpt2::cpu
