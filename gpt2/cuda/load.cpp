#include "gpt2/cuda/load.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "gpt2/cuda/kernels/convert.h"

namespace gpt2::cuda {
namespace {

// Pinning memory costs more than filling it, so the buffers are small and used many times.
constexpr std::size_t kChunkBytes = std::size_t{1} << 20;
constexpr std::size_t kBuffersPerReader = 2;
constexpr std::size_t kMaxReaders = 8;

// Some consecutive elements of a stored matrix.
struct Chunk {
  const Transfer* transfer;
  std::size_t first, count;
};

std::vector<Chunk> split(const std::vector<Transfer>& transfers) {
  std::vector<Chunk> chunks;
  for (const Transfer& transfer : transfers) {
    const std::size_t total = transfer.rows * transfer.columns;
    const std::size_t step = kChunkBytes / size_of(transfer.stored);
    for (std::size_t first = 0; first < total; first += step) {
      chunks.push_back({&transfer, first, std::min(step, total - first)});
    }
  }
  return chunks;
}

class Loader {
 public:
  Loader(Device& device, const Source& source, const std::vector<Transfer>& transfers)
      : device_(device),
        source_(source),
        chunks_(split(transfers)),
        readers_(std::clamp<std::size_t>(
            std::min<std::size_t>(std::thread::hardware_concurrency(), chunks_.size()), 1,
            kMaxReaders)),
        staging_(device.scratch<char>(readers_ * kChunkBytes)),
        pinned_(allocate_pinned(readers_ * kBuffersPerReader * kChunkBytes)) {}

  // After a failure, copies may still be reading the pinned memory.
  ~Loader() { cudaStreamSynchronize(device_.stream()); }

  void run() {
    std::vector<std::future<void>> readers;
    for (std::size_t reader = 0; reader < readers_; ++reader) {
      readers.push_back(std::async(std::launch::async, [this, reader] {
        try {
          read_chunks(reader);
        } catch (...) {
          next_ = chunks_.size();  // stops the others
          throw;
        }
      }));
    }
    for (std::future<void>& reader : readers) reader.get();
    device_.synchronize();
  }

 private:
  void read_chunks(std::size_t reader) {
    check(cudaSetDevice(device_.index()), "starting a reader");
    Event copied[kBuffersPerReader];
    for (Event& event : copied) event = make_event(cudaEventDisableTiming);
    for (std::size_t turn = 0, index = next_++; index < chunks_.size(); ++turn, index = next_++) {
      const std::size_t slot = turn % kBuffersPerReader;
      char* buffer =
          static_cast<char*>(pinned_.get()) + (reader * kBuffersPerReader + slot) * kChunkBytes;
      check(cudaEventSynchronize(copied[slot].get()), "copying weights");
      send(chunks_[index], buffer, staging_ + reader * kChunkBytes);
      check(cudaEventRecord(copied[slot].get(), device_.stream()), "copying weights");
    }
  }

  // The stream runs in order, so one staging area on the card serves all of a reader's chunks.
  void send(const Chunk& chunk, char* buffer, char* staging) const {
    const Transfer& transfer = *chunk.transfer;
    const std::size_t element = size_of(transfer.stored), bytes = chunk.count * element;
    source_.read(transfer.offset + chunk.first * element, buffer, bytes);
    const bool as_stored = transfer.stored == transfer.to.type && !transfer.transpose;
    void* to = as_stored ? transfer.to.slice(chunk.first, chunk.count).data : staging;
    check(cudaMemcpyAsync(to, buffer, bytes, cudaMemcpyHostToDevice, device_.stream()),
          "copying weights");
    if (!as_stored) kernels::convert(device_, transfer, staging, chunk.first, chunk.count);
  }

  const Device& device_;
  const Source& source_;
  const std::vector<Chunk> chunks_;
  const std::size_t readers_;
  char* const staging_;
  const PinnedMemory pinned_;
  std::atomic<std::size_t> next_{0};
};

}  // namespace

void load_tensors(Device& device, const Source& source, const std::vector<Transfer>& transfers) {
  Loader(device, source, transfers).run();
}

}  // namespace gpt2::cuda
