#include "gpt2/io/hf_model.h"

#include <algorithm>
#include <climits>
#include <map>

#include "gpt2/io/hf_config.h"
#include "gpt2/io/paths.h"
#include "gpt2/io/safetensors.h"

namespace gpt2 {
namespace {

using TensorsByName = std::map<std::string, SafeTensor>;

// Without the causal masks, and without the classifier, which repeats the token table.
TensorsByName parameters_in(const InputFile& file) {
  constexpr std::string_view kPrefix = "transformer.";
  TensorsByName tensors;
  for (const SafeTensor& tensor : read_safetensors_index(file)) {
    std::string name = tensor.name.substr(starts_with(tensor.name, kPrefix) ? kPrefix.size() : 0);
    if (ends_with(name, ".attn.bias") || ends_with(name, ".attn.masked_bias")) continue;
    if (!tensors.emplace(name, tensor).second) {
      file.refuse({"has the tensor ", quote(name), " twice. Save the model again."});
    }
  }
  // Of two tied tensors, a writer may keep either one.
  if (auto classifier = tensors.extract("lm_head.weight")) {
    tensors.emplace("wte.weight", classifier.mapped());
  }
  return tensors;
}

const SafeTensor& find_tensor(const InputFile& file, const TensorsByName& tensors,
                              const std::string& name) {
  const auto found = tensors.find(name);
  if (found == tensors.end()) {
    file.refuse({"has no tensor '", name, "'. Use a whole GPT-2 model, in one file."});
  }
  return found->second;
}

std::string format_shape(const std::vector<std::uint64_t>& shape) {
  std::string text;
  for (std::size_t i = 0; i < shape.size() && i < 8; ++i) text += concat({i ? ", " : "", shape[i]});
  return concat({"(", text, ")"});
}

Config shape_of_tensors(const InputFile& file, const TensorsByName& tensors) {
  const auto extent = [&](const char* name, std::size_t axis) {
    const std::vector<std::uint64_t>& shape = find_tensor(file, tensors, name).shape;
    if (shape.size() != 2) {
      file.refuse({"the tensor '", name, "' is not a matrix. Use a GPT-2 model."});
    }
    return static_cast<int>(std::min<std::uint64_t>(shape[axis], INT_MAX));
  };
  Config config;
  config.vocab = extent("wte.weight", 0);
  config.channels = extent("wte.weight", 1);
  config.max_time = extent("wpe.weight", 0);
  config.heads = 1;
  while (tensors.count(concat({"h.", config.layers, ".ln_1.weight"}))) ++config.layers;
  require_possible(config, file.path());

  const std::string config_path = join_path(folder_of(file.path()), "config.json");
  config.heads = path_exists(config_path) ? heads_in_config(config_path, config) : 0;
  if (config.heads == 0 && config.channels % 64 != 0) {
    file.refuse({"its ", config.channels, " channels do not tell the number of heads. Put a ",
                 "config.json with n_head beside it."});
  }
  if (config.heads == 0) config.heads = config.channels / 64;
  return config;
}

StoredTensor place_of(const InputFile& file, const SafeTensor& tensor, const Slot& slot) {
  using Shape = std::vector<std::uint64_t>;
  const Shape wanted = slot.is_vector()   ? Shape{slot.columns}
                       : slot.is_linear() ? Shape{slot.columns, slot.rows}
                                          : Shape{slot.rows, slot.columns};
  if (tensor.shape != wanted) {
    file.refuse({"the tensor '", slot.name, "' has the shape ", format_shape(tensor.shape),
                 " instead of ", format_shape(wanted), ". Use a GPT-2 model."});
  }
  if (tensor.dtype != "F32" && tensor.dtype != "F16" && tensor.dtype != "BF16") {
    file.refuse({"the tensor '", slot.name, "' has the type ", quote(tensor.dtype),
                 ". Save the model as F32, F16 or BF16."});
  }
  const DType type = tensor.dtype == "F32"   ? DType::fp32
                     : tensor.dtype == "F16" ? DType::fp16
                                             : DType::bf16;
  if (tensor.end - tensor.begin != slot.count() * size_of(type)) {
    file.refuse({"the tensor '", slot.name, "' has ", tensor.end - tensor.begin,
                 " bytes, which does not fit its shape. Fetch it again."});
  }
  return {tensor.begin, type, slot.is_linear()};
}

}  // namespace

StoredModel open_hf_model(const std::shared_ptr<const InputFile>& file) {
  TensorsByName tensors = parameters_in(*file);
  const Layout layout(shape_of_tensors(*file, tensors));
  StoredModel model{layout.config, file, {}};
  for (const Slot& slot : layout.slots) {
    model.tensors.push_back(place_of(*file, find_tensor(*file, tensors, slot.name), slot));
    tensors.erase(slot.name);
  }
  if (!tensors.empty()) {
    file->refuse({"has the tensor ", quote(tensors.begin()->first), ", which has no place in a ",
                  "GPT-2 of ", layout.config.layers, " layers. Use a plain GPT-2 model."});
  }
  return model;
}

}  // namespace gpt2
