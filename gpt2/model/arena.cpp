#include "gpt2/model/arena.h"

#include <algorithm>

namespace gpt2 {

Arena::~Arena() {
  if (memory_ != nullptr) backend_.release(memory_, bytes_);
}

void Arena::plan(Tensor& tensor, DType type, std::size_t count) {
  constexpr std::size_t kAlignment = 256;
  tensor = {nullptr, type, count};
  places_.push_back({&tensor, bytes_});
  bytes_ += (tensor.bytes() + kAlignment - 1) / kAlignment * kAlignment;
}

void Arena::share(Tensor& tensor, const Tensor& planned) {
  const auto place = std::find_if(places_.begin(), places_.end(),
                                  [&](const Place& other) { return other.tensor == &planned; });
  tensor = planned;
  places_.push_back({&tensor, place->offset});
}

void Arena::commit() {
  memory_ = backend_.allocate(bytes_);
  for (const Place& place : places_)
    place.tensor->data = static_cast<char*>(memory_) + place.offset;
  places_.clear();
}

}  // namespace gpt2
