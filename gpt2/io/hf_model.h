#pragma once

#include <memory>

#include "gpt2/io/input_file.h"
#include "gpt2/model/stored_model.h"

namespace gpt2 {

// A Hugging Face model.safetensors, with the config.json beside it if there is one.
StoredModel open_hf_model(const std::shared_ptr<const InputFile>& file);

}  // namespace gpt2
