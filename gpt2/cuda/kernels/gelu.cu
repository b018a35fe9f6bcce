// GELU and its derivative. 0.5 * (1 + tanh(u)) is computed as the logistic function of 2u, which
// is as cheap as the hardware's rough tanh and keeps its accuracy for negative inputs.
#include "gpt2/cuda/kernels/column_sums.cuh"

namespace gpt2::cuda::kernels {

constexpr float kLinear = 1.5957691216057308f;  // 2 * sqrt(2 / pi)
constexpr float kCubic = kLinear * 0.044715f;
constexpr int kGeluThreads = 256;

static __device__ float gate(float x) {
  return __fdividef(1.0f, 1.0f + fast_exp2(x * (-kLinear * kLog2E - kCubic * kLog2E * x * x)));
}

static __global__ void __launch_bounds__(kGeluThreads)
    gelu_kernel(Pack* out, const Pack* input, std::size_t count) {
  const std::size_t index = thread_index();
  if (index >= count) return;
  Values x = widen(input[index]);
#pragma unroll
  for (int i = 0; i < kPack; ++i) x[i] *= gate(x[i]);
  out[index] = narrow(x);
}

void gelu(Device& device, Tensor out, Tensor input) {
  const std::size_t count = input.count / kPack;
  launch("starting GELU", device, gelu_kernel, pieces(count, kGeluThreads), kGeluThreads,
         out.as<Pack>(), input.as<Pack>(), count);
}

struct GeluGradientTerm {
  static constexpr int kUnroll = 1;
  Pack* gradient;
  const Pack* input;

  __device__ Values operator()(std::size_t index) const {
    Values d = widen(gradient[index]);
    const Values x = widen(input[index]);
#pragma unroll
    for (int i = 0; i < kPack; ++i) {
      const float open = gate(x[i]);
      d[i] *= open + open * (1.0f - open) * x[i] * (kLinear + 3.0f * kCubic * x[i] * x[i]);
    }
    gradient[index] = narrow(d);
    return d;
  }
};

void gelu_backward(Device& device, const LinearBackward& op) {
  column_sums(device, op.d_pre_gelu_bias, op.rows, op.write,
              GeluGradientTerm{op.d_input.as<Pack>(), op.pre_gelu.as<Pack>()});
}

}  // namespace gpt2::cuda::kernels
