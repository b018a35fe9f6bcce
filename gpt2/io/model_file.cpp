#include "gpt2/io/model_file.h"

#include <algorithm>
#include <cstdio>

#include "gpt2/io/checkpoint.h"
#include "gpt2/io/flat_model.h"
#include "gpt2/io/hf_model.h"
#include "gpt2/io/hf_tensors.h"
#include "gpt2/io/paths.h"

namespace gpt2 {
namespace {

// As in "distilgpt2" or "openai-community/gpt2".
bool is_like_a_hub_name(const std::string& name) {
  return !starts_with(name, "/") && name.find_first_of(".\\: ") == name.npos &&
         name.find('/') == name.rfind('/');
}

// A run's models come last in a folder once all their states are gone.
void note_passed_over_steps(const std::string& folder, const std::string& chosen) {
  const std::vector<int> steps = steps_in(folder, StepFile::model);
  if (steps.empty()) return;
  if (const std::string newest = checkpoint_model_path(folder, steps.back()); newest != chosen) {
    std::fprintf(stderr, "note: using %s. To use the model that was trained there, name %s.\n",
                 chosen.c_str(), newest.c_str());
  }
}

}  // namespace

std::string model_in_folder(const std::string& folder) {
  // A run's newest model counts even if its state was deleted to save space.
  const std::vector<int> steps = steps_in(folder, StepFile::model);
  if (const int step = latest_checkpoint(folder)) {
    return checkpoint_model_path(folder, steps.empty() ? step : std::max(step, steps.back()));
  }
  for (const char* name :
       {"model.safetensors", kShardIndexName, "gpt2_124M.bin", "gpt2_124M_bf16.bin"}) {
    if (path_exists(join_path(folder, name))) return join_path(folder, name);
  }
  if (!steps.empty()) return checkpoint_model_path(folder, steps.back());
  // Opening either of these names what is wrong with it.
  for (const char* pattern : {"model-*-of-*.safetensors", "adapter_model.safetensors"}) {
    const std::vector<std::string> names = names_in(folder, pattern);
    if (!names.empty()) return join_path(folder, names[0]);
  }
  if (!names_in(folder, "pytorch_model*.bin").empty()) {
    reject({folder, ": has no model.safetensors, only PyTorch's pickle. Load the model in ",
            "transformers, and write it again with save_pretrained()."});
  }
  reject(
      {folder, ": has no model.safetensors, gpt2_124M.bin or checkpoint. Name the model's file."});
}

NamedModel open_model(const std::string& name, std::uint64_t seed) {
  // Only the four published shapes come before a file of the same name.
  const bool published = name == "d12" || name == "d24" || name == "d36" || name == "d48";
  if (published || (is_like_a_shape(name) && !path_exists(name))) {
    if (const auto shape = named_shape(name)) return {random_model(*shape, seed), ""};
    reject({name, ": is not a file. For random weights choose ", kShapeNames, "."});
  }
  if (!path_exists(name) && is_like_a_hub_name(name)) {
    reject({name,
            ": cannot be opened, as there is no such file or folder. Check the path. If it names a "
            "model on Hugging Face, first get that with `hf download ",
            name, " --local-dir FOLDER`."});
  }
  const std::string path = is_folder(name) ? model_in_folder(name) : name;
  if (is_folder(name)) note_passed_over_steps(name, path);
  const auto file = std::make_shared<const InputFile>(path);
  return {has_magic(*file, kModelMagic) ? open_flat_model(file) : open_hf_model(file), path};
}

}  // namespace gpt2
