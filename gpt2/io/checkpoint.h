// A checkpoint is two files in a run's folder: the model in llm.c's format, then the training
// state. Each is written atomically, and a checkpoint counts once its state exists.
#pragma once

#include <cstdint>
#include <string>

#include "gpt2/model/trainer.h"

namespace gpt2 {

// What fixes the tokens of each step, and so must not change when a run resumes.
struct DataPlan {
  int batch = 0, time = 0, step_tokens = 0;
  std::uint64_t fingerprint = 0;
};

struct Checkpoint {
  StoredModel weights, first_moment, second_moment;
  Progress progress;
  DataPlan data;
};

// The last step that `folder` has a checkpoint of, or 0.
int latest_checkpoint(const std::string& folder);

std::string checkpoint_model_path(const std::string& folder, int step);

void write_checkpoint(const std::string& folder, const Trainer& trainer, const DataPlan& data);

// Reads both files through, to verify their checksum.
Checkpoint open_checkpoint(const std::string& folder, int step);

}  // namespace gpt2
