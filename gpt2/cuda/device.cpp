#include "gpt2/cuda/device.h"

#include <string>

#include "gpt2/base/error.h"

namespace gpt2::cuda {
namespace {

std::string describe(cudaError_t status) {
  // Without a driver, the runtime for Windows has no text for any status.
  const char* text = cudaGetErrorString(status);
  return (text ? std::string(text) + ", " : "") + "CUDA error " + std::to_string(status);
}

std::string why_no_card(cudaError_t status) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return "no NVIDIA driver is installed. Install one, or use the CPU programs";
  }
  if (status == cudaErrorInsufficientDriver) {
    return "the NVIDIA driver supports CUDA " + release_name(driver) + " and this build needs " +
           release_name(CUDART_VERSION) + ". Update the driver, or build with an older CUDA";
  }
  if (status == cudaSuccess || status == cudaErrorNoDevice) {
    return "the NVIDIA driver shows no card. Check nvidia-smi and CUDA_VISIBLE_DEVICES";
  }
  return "the NVIDIA driver did not start (" + describe(status) + "). Check nvidia-smi";
}

int choose_card(int index, int local_rank) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) throw NoUsableGpu(why_no_card(status));
  if (index < 0 || index >= count) {
    throw InputError("--gpu " + std::to_string(index) + ": there is no such card. Choose " +
                     (count == 1 ? "0, the only one" : "0 to " + std::to_string(count - 1)));
  }
  return (index + local_rank) % count;
}

}  // namespace

std::string release_name(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string dotted_version(std::size_t version) {
  return std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
         std::to_string(version % 100);
}

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  throw Error(std::string("CUDA failed while ") + doing + ": " + describe(status));
}

DeviceMemory allocate_on_device(std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // or the next launch would report it again
    std::size_t available = 0, total = 0;
    check(cudaMemGetInfo(&available, &total), "asking for the free memory");
    throw OutOfMemory("GPU", bytes, available);
  }
  check(status, "allocating memory");
  return DeviceMemory(memory);
}

PinnedMemory allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "pinning host memory");
  return PinnedMemory(memory);
}

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  return Event(event);
}

Stream make_stream(Priority priority) {
  int least = 0, greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "creating a stream");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking,
                                     priority == Priority::urgent ? greatest : least),
        "creating a stream");
  return Stream(stream);
}

Device::Device(int first, int local_rank) : index_(choose_card(first, local_rank)) {
  if (const cudaError_t status = cudaSetDevice(index_); status != cudaSuccess) {
    throw NoUsableGpu("card " + std::to_string(index_) + " cannot be opened (" + describe(status) +
                      "). See in nvidia-smi who holds it, or choose another with --gpu");
  }
  check(cudaGetDeviceProperties(&properties_, index_), "reading the card's properties");
  stream_ = make_stream(Priority::normal);
}

int Device::resident_blocks(const void* kernel, int threads) const {
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, 0),
        "sizing a launch");
  return blocks * properties_.multiProcessorCount;
}

void Device::synchronize() const { check(cudaStreamSynchronize(stream()), "running kernels"); }

void* Device::scratch_bytes(std::size_t bytes) {
  if (bytes > scratch_size_) {
    synchronize();
    scratch_.reset();
    scratch_size_ = 0;
    scratch_ = allocate_on_device(bytes);
    scratch_size_ = bytes;
  }
  return scratch_.get();
}

}  // namespace gpt2::cuda
