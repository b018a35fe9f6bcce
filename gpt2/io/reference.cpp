#include "gpt2/io/reference.h"

#include <algorithm>
#include <cmath>

#include "gpt2/base/math.h"
#include "gpt2/io/header.h"
#include "gpt2/io/json.h"
#include "gpt2/io/paths.h"

namespace gpt2 {
namespace {

constexpr int kWholeReferenceVersion = 2, kFoldedReferenceVersion = 1002;
constexpr const char* kRemakeReference = ". Make it for this model with make_reference.py.";

}  // namespace

Reference::Reference(const std::string& name, const Layout& layout) {
  const bool folder = is_folder(name);
  file_ = std::make_unique<InputFile>(folder ? join_path(name, "reference_state.bin") : name);
  read_state(layout);
  if (folder) read_run(join_path(name, "reference.json"), layout.config);
}

void Reference::read_state(const Layout& layout) {
  const Config& config = layout.config;
  const Header header =
      read_header(*file_, kReferenceMagic, {kWholeReferenceVersion, kFoldedReferenceVersion});
  batch = header[2];
  time = header[3];
  if (batch < 1 || time < 1 || time > config.max_time || area(batch, time) > kMaxStepTokens) {
    file_->refuse({"the model cannot run its batch of ", batch, " x ", time, kRemakeReference});
  }
  const bool folded = header[1] == kFoldedReferenceVersion;
  if (folded && header[4] < 1)
    file_->refuse({"cannot have ", header[4], " sums", kRemakeReference});
  if (folded) sums_ = static_cast<std::size_t>(header[4]);

  const std::size_t rows = area(batch, time), id_bytes = rows * sizeof(std::int32_t);
  first_logits_ = {sizeof header + 2 * id_bytes, area(1, config.vocab)};
  const std::uint64_t loss_offset = first_logits_.offset + rows * config.vocab * sizeof(float);
  std::uint64_t offset = loss_offset + sizeof loss;
  for (const Slot& slot : layout.slots) {
    gradients_.push_back({offset, std::min(slot.count(), sums_)});
    offset += (folded ? gradients_.back().count : slot.padded_rows * slot.columns) * sizeof(float);
  }
  if (offset != file_->size()) {
    file_->refuse({"is cut short, or is for another model: it has ", file_->size(),
                   " bytes instead of ", offset, kRemakeReference});
  }
  file_->read(loss_offset, &loss, sizeof loss);
  offset = sizeof header;
  for (std::vector<std::int32_t>* ids : {&tokens.inputs, &tokens.targets}) {
    ids->resize(rows);
    file_->read(offset, ids->data(), id_bytes);
    offset += id_bytes;
    for (const std::int32_t id : *ids) {
      if (id < 0 || id >= config.vocab) {
        file_->refuse({"has the token id ", id, ", which the model lacks", kRemakeReference});
      }
    }
  }
}

void Reference::read_run(const std::string& path, const Config& config) {
  const Json run = read_json(path);
  const auto require = [&](bool holds, const char* key) {
    if (!holds) reject({path, ": '", key, "' is missing or wrong", kRemakeReference});
  };
  const auto number = [&](const Json& value, const char* key) {
    require(value.kind == Json::Kind::number && value.number >= 0 && value.number < 1e30, key);
    return static_cast<float>(value.number);
  };
  const auto ids = [&](const char* key) {
    std::vector<std::int32_t> result;
    for (const Json& id : run[key].items) {
      require(id.whole() && id.number < config.vocab, key);
      result.push_back(static_cast<std::int32_t>(id.number));
    }
    require(!result.empty(), key);
    return result;
  };
  require(run["version"].whole() == 1u, "version");
  learning_rate = number(run["learning_rate"], "learning_rate");
  weight_decay = number(run["weight_decay"], "weight_decay");
  for (const Json& value : run["losses"].items) losses.push_back(number(value, "losses"));
  require(!losses.empty(), "losses");
  prompt = ids("prompt");
  greedy = ids("greedy");
  require(prompt.size() + greedy.size() <= area(1, config.max_time), "greedy");
}

std::vector<float> Reference::floats_at(Extent extent) const {
  std::vector<float> values(extent.count);
  file_->read(extent.offset, values.data(), values.size() * sizeof(float));
  return values;
}

std::vector<float> Reference::logits(int row) const {
  const std::size_t count = first_logits_.count;
  return floats_at({first_logits_.offset + row * count * sizeof(float), count});
}

std::vector<float> Reference::gradient(std::size_t slot) const {
  return floats_at(gradients_[slot]);
}

std::vector<float> Reference::fold(std::vector<float> values) const {
  if (values.size() <= sums_) return values;
  std::vector<float> sums(sums_);
  for (std::size_t i = 0; i < values.size(); ++i) {
    sums[i % sums_] += random_bits(0, i) & 1 ? -values[i] : values[i];
  }
  return sums;
}

}  // namespace gpt2
