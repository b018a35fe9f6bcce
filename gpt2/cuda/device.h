// One card with its stream of work, and owners of CUDA's resources.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>

namespace gpt2::cuda {

// "13.0" for 13000.
std::string release_name(int version);

// "9.13.1" for 91301, as cuBLAS, cuDNN and NCCL number theirs.
std::string dotted_version(std::size_t version);

// Throws an Error that reads "CUDA failed while <doing>: <cause>".
void check(cudaError_t status, const char* doing);

// Owns a handle of a C library. `kDestroy` may fail only after an error that was reported already.
template <auto kDestroy>
struct Destroyer {
  template <typename Handle>
  void operator()(Handle handle) const noexcept {
    kDestroy(handle);
  }
};
template <typename Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;

using DeviceMemory = Owned<void*, cudaFree>;
using PinnedMemory = Owned<void*, cudaFreeHost>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Stream = Owned<cudaStream_t, cudaStreamDestroy>;

// Uninitialised memory on the current card, or OutOfMemory.
DeviceMemory allocate_on_device(std::size_t bytes);

// Host memory that the card reads and writes by itself.
PinnedMemory allocate_pinned(std::size_t bytes);

Event make_event(unsigned flags);

enum class Priority { normal, urgent };
Stream make_stream(Priority priority);

class Device {
 public:
  // Makes a card current. The ranks of a machine take its cards in turn, from `first` on. Throws
  // NoUsableGpu, or an InputError if only other cards than `first` exist.
  Device(int first, int local_rank);

  int index() const { return index_; }
  const cudaDeviceProp& properties() const { return properties_; }
  cudaStream_t stream() const { return stream_.get(); }

  // Uninitialised memory for one operation. The next call may reuse or free it.
  template <typename T>
  T* scratch(std::size_t count) {
    return static_cast<T*>(scratch_bytes(count * sizeof(T)));
  }

  // How many blocks of a kernel the whole card runs at once.
  int resident_blocks(const void* kernel, int threads) const;

  void synchronize() const;

 private:
  void* scratch_bytes(std::size_t bytes);

  int index_;
  cudaDeviceProp properties_{};
  Stream stream_;
  DeviceMemory scratch_;
  std::size_t scratch_size_ = 0;
};

}  // namespace gpt2::cuda
