// The residual addition and the layer norm in one pass. A thread holds one pack of each of its
// block's rows in registers; two rows keep enough loads in flight.
#include "gpt2/cuda/kernels/reduce.cuh"

namespace gpt2::cuda::kernels {

constexpr int kNormRows = 2;

static __global__ void __launch_bounds__(kMaxRowThreads) layer_norm_kernel(LayerNorm op) {
  const std::size_t row_packs = op.channels / kPack;
  const int first_row = blockIdx.x * kNormRows;
  const auto mine = [&](int r) { return threadIdx.x < row_packs && first_row + r < op.rows; };
  const auto index = [&](int r) { return (first_row + r) * row_packs + threadIdx.x; };

  Pack stored[kNormRows] = {}, addend[kNormRows] = {};
#pragma unroll
  for (int r = 0; r < kNormRows; ++r) {
    if (mine(r)) stored[r] = packs(op.input)[index(r)];
    if (mine(r) && op.addend.data) addend[r] = packs(op.addend)[index(r)];
  }

  Values x[kNormRows];
  float mean[kNormRows] = {};
#pragma unroll
  for (int r = 0; r < kNormRows; ++r) {
    if (mine(r) && op.addend.data) {
      stored[r] = narrow(widen(stored[r]) += widen(addend[r]));
      packs(op.sum)[index(r)] = stored[r];
    }
    x[r] = widen(stored[r]);
#pragma unroll
    for (int i = 0; i < kPack; ++i) mean[r] += x[r][i];
  }
  across_block<Sum>(mean);

  const float per_channel = 1.0f / op.channels;
  float squares[kNormRows] = {};
#pragma unroll
  for (int r = 0; r < kNormRows; ++r) {
    mean[r] *= per_channel;
#pragma unroll
    for (int i = 0; i < kPack; ++i) {
      x[r][i] -= mean[r];
      if (mine(r)) squares[r] += x[r][i] * x[r][i];
    }
  }
  across_block<Sum>(squares);

  if (!mine(0)) return;
  const Values weight = widen(packs(op.weight)[threadIdx.x]);
  const Values bias = widen(packs(op.bias)[threadIdx.x]);
#pragma unroll
  for (int r = 0; r < kNormRows; ++r) {
    if (!mine(r)) break;
    const float rstd = rsqrtf(squares[r] * per_channel + kLayerNormEpsilon);
#pragma unroll
    for (int i = 0; i < kPack; ++i) x[r][i] = x[r][i] * rstd * weight[i] + bias[i];
    packs(op.out)[index(r)] = narrow(x[r]);
    if (threadIdx.x == 0) {
      floats(op.mean)[first_row + r] = mean[r];
      floats(op.rstd)[first_row + r] = rstd;
    }
  }
}

void layer_norm(Device& device, const LayerNorm& op) {
  launch("starting a layer norm", device, layer_norm_kernel, pieces(op.rows, kNormRows),
         pieces(op.channels / kPack, kWarp) * kWarp, op);
}

}  // namespace gpt2::cuda::kernels
