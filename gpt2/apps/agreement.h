#pragma once

#include <cstdint>

#include "gpt2/apps/train_settings.h"
#include "gpt2/io/checkpoint.h"

namespace gpt2 {

// Each rank opens its own files, which on another machine may be other ones. Throws an InputError
// on every rank, unless all are about to run the same job.
void require_agreement(Ranks& ranks, const TrainSettings& settings, const Trainer& trainer,
                       const DataPlan& data, std::uint64_t validation_batches);

}  // namespace gpt2
