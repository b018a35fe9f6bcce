#include "gpt2/io/model_file.h"

#include "gpt2/io/checkpoint.h"
#include "gpt2/io/flat_model.h"
#include "gpt2/io/hf_model.h"
#include "gpt2/io/paths.h"

namespace gpt2 {
namespace {

constexpr Config kPublishedShapes[] = {{1024, 50257, 12, 12, 768},
                                       {1024, 50257, 24, 16, 1024},
                                       {1024, 50257, 36, 20, 1280},
                                       {1024, 50257, 48, 25, 1600}};

std::string model_in_folder(const std::string& folder) {
  if (const int step = latest_checkpoint(folder)) return checkpoint_model_path(folder, step);
  for (const char* name : {"model.safetensors", "gpt2_124M.bin"}) {
    if (path_exists(join_path(folder, name))) return join_path(folder, name);
  }
  reject(
      {folder, ": has no model.safetensors, gpt2_124M.bin or checkpoint. Name the model's file."});
}

}  // namespace

NamedModel open_model(const std::string& name, std::uint64_t seed) {
  for (const Config& shape : kPublishedShapes) {
    if (name == concat({"d", shape.layers})) return {random_model(shape, seed), ""};
  }
  const bool like_a_depth =
      name.size() > 1 && name[0] == 'd' && name.find_first_not_of("0123456789", 1) == name.npos;
  if (like_a_depth && !path_exists(name)) {
    reject({name, ": is not a file. For random weights choose d12, d24, d36 or d48."});
  }
  const std::string path = is_folder(name) ? model_in_folder(name) : name;
  const auto file = std::make_shared<const InputFile>(path);
  return {has_magic(*file, kModelMagic) ? open_flat_model(file) : open_hf_model(file), path};
}

}  // namespace gpt2
