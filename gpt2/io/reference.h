// What PyTorch computed for one batch, as gpt2/tools/make_reference.py stores it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "gpt2/io/input_file.h"
#include "gpt2/model/trainer.h"

namespace gpt2 {

class Reference {
 public:
  // `name` is a folder with reference_state.bin and reference.json, or a state file alone, which
  // leaves `losses` and `greedy` empty.
  Reference(const std::string& name, const Layout& layout);

  std::vector<float> logits(int row) const;
  std::vector<float> gradient(std::size_t slot) const;

  // Brings a whole gradient to the form of gradient(). A small reference stores each tensor folded:
  // value i is added to sum i % n, with a sign of its own, which keeps the size of any difference.
  std::vector<float> fold(std::vector<float> values) const;

  int batch = 0, time = 0;
  Batch tokens;
  float loss = 0;

  // AdamW steps on the same batch.
  float learning_rate = 0, weight_decay = 0;
  std::vector<float> losses;

  std::vector<std::int32_t> prompt, greedy;

 private:
  struct Extent {
    std::uint64_t offset;
    std::size_t count;
  };

  void read_state(const Layout& layout);
  void read_run(const std::string& path, const Config& config);
  std::vector<float> floats_at(Extent extent) const;

  std::unique_ptr<InputFile> file_;
  std::size_t sums_ = SIZE_MAX;
  Extent first_logits_{};
  std::vector<Extent> gradients_;
};

}  // namespace gpt2
