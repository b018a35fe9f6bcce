#include "gpt2/model/config.h"

#include "gpt2/base/text.h"

namespace gpt2 {

void require_possible(const Config& config, const std::string& origin) {
  const auto require = [&](int value, const char* what, int most) {
    if (value >= 1 && value <= most) return;
    reject({origin, ": a model cannot have ", value, " ", what, ", only 1 to ", most,
            ". Fetch or make the file again."});
  };
  require(config.max_time, "positions", 1 << 20);
  require(config.vocab, "tokens in its vocabulary", kLargestVocab);
  require(config.layers, "layers", 1 << 10);
  require(config.channels, "channels", 1 << 14);
  require(config.heads, "heads", config.channels);
  if (config.channels % config.heads != 0) {
    reject({origin, ": ", config.channels, " channels cannot be split among ", config.heads,
            " heads. Correct the number of heads."});
  }
}

}  // namespace gpt2
