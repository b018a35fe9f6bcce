#include "gpt2/io/safetensors.h"

#include <map>

#include "gpt2/io/header.h"
#include "gpt2/io/json.h"

namespace gpt2 {
namespace {

constexpr std::uint64_t kLargestIndex = 16 << 20;

SafeTensor read_entry(const InputFile& file, const Json& entry, std::uint64_t data_start) {
  const auto require = [&](bool holds, const char* field) {
    if (holds) return;
    file.refuse({"the tensor ", quote(entry.key), " has no valid ", field, ". Fetch it again."});
  };
  SafeTensor tensor{entry.key, entry["dtype"].text, {}, 0, 0};
  require(!tensor.dtype.empty(), "dtype");
  require(entry["shape"].kind == Json::Kind::array, "shape");
  for (const Json& extent : entry["shape"].items) {
    require(extent.whole().has_value(), "shape");
    tensor.shape.push_back(*extent.whole());
  }
  const std::vector<Json>& range = entry["data_offsets"].items;
  require(range.size() == 2 && range[0].whole() && range[1].whole() &&
              range[0].number <= range[1].number,
          "data_offsets");
  tensor.begin = data_start + *range[0].whole();
  tensor.end = data_start + *range[1].whole();
  return tensor;
}

}  // namespace

std::vector<SafeTensor> read_safetensors_index(const InputFile& file) {
  std::uint64_t length = 0;
  const std::string start = file.bytes_at(0, sizeof length + 1);
  if (start.size() <= sizeof length || start.back() != '{' || start[7] != '\0') {
    refuse_kind(file, "a model in safetensors or llm.c's format");
  }
  file.read(0, &length, sizeof length);
  if (length > kLargestIndex) {
    file.refuse({"claims an index of ", length, " bytes, and the limit is ", kLargestIndex >> 20,
                 " MiB. Fetch it again."});
  }
  std::uint64_t end = sizeof length + length;
  if (end > file.size()) file.require_size(end);
  const Json index =
      parse_json(file.bytes_at(sizeof length, static_cast<std::size_t>(length)), file.path());

  std::vector<SafeTensor> tensors;
  std::multimap<std::uint64_t, std::size_t> by_offset;
  for (const Json& entry : index.items) {
    if (entry.key == "__metadata__") continue;
    const SafeTensor& tensor = tensors.emplace_back(read_entry(file, entry, end));
    if (tensor.end > tensor.begin) by_offset.emplace(tensor.begin, tensors.size() - 1);
  }
  for (const auto& [begin, i] : by_offset) {
    if (begin < end) {
      file.refuse({"the tensor ", quote(tensors[i].name), " overlaps another. Fetch it again."});
    }
    end = tensors[i].end;
  }
  file.require_size(end);
  return tensors;
}

}  // namespace gpt2
