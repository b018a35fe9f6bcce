// The gradient through a layer norm and the residual, and three column sums, in one pass. Blocks
// stride over the rows; a thread keeps to one pack of columns, whose sums stay in its registers.
#include "gpt2/cuda/kernels/column_sums.cuh"

namespace gpt2::cuda::kernels {

constexpr int kBackwardRows = 2;

// One thread's share of a row. All zero where there is no such row or column.
struct RowShare {
  Pack d_out, input, residual;
  float mean, rstd;
};

static __device__ RowShare load_share(const LayerNormBackward& op, int row, std::size_t index) {
  return {packs(op.d_out)[index], packs(op.input)[index],
          op.add_residual ? packs(op.d_input)[index] : Pack{}, floats(op.mean)[row],
          floats(op.rstd)[row]};
}

static __device__ Values normalized(const RowShare& share) {
  Values x = widen(share.input);
#pragma unroll
  for (int i = 0; i < kPack; ++i) x[i] = (x[i] - share.mean) * share.rstd;
  return x;
}

static __global__ void __launch_bounds__(kMaxRowThreads)
    layer_norm_backward_kernel(LayerNormBackward op, float* sums) {
  const std::size_t row_packs = op.channels / kPack;
  const bool has_column = threadIdx.x < row_packs;
  const float per_channel = 1.0f / op.channels;
  const Values weight = widen(has_column ? packs(op.weight)[threadIdx.x] : Pack{});
  Values d_weight{}, d_bias{}, d_addend_bias{};

  for (int row = blockIdx.x * kBackwardRows; row < op.rows; row += gridDim.x * kBackwardRows) {
    const auto mine = [&](int r) { return has_column && row + r < op.rows; };
    const auto index = [&](int r) { return (row + r) * row_packs + threadIdx.x; };
    RowShare shares[kBackwardRows] = {};
#pragma unroll
    for (int r = 0; r < kBackwardRows; ++r) {
      if (mine(r)) shares[r] = load_share(op, row + r, index(r));
    }

    // For each row, the sums of g and of g * x, where g is the gradient by the normalised x.
    float moments[2 * kBackwardRows] = {};
#pragma unroll
    for (int r = 0; r < kBackwardRows; ++r) {
      const Values d_out = widen(shares[r].d_out), x = normalized(shares[r]);
#pragma unroll
      for (int i = 0; i < kPack; ++i) {
        moments[2 * r] += d_out[i] * weight[i];
        moments[2 * r + 1] += d_out[i] * weight[i] * x[i];
        d_weight[i] += d_out[i] * x[i];
      }
      d_bias += d_out;
    }
    across_block<Sum>(moments);

#pragma unroll
    for (int r = 0; r < kBackwardRows; ++r) {
      if (!mine(r)) continue;
      const Values d_out = widen(shares[r].d_out), x = normalized(shares[r]);
      const float shift = moments[2 * r] * per_channel, slope = moments[2 * r + 1] * per_channel;
      Values d_input = widen(shares[r].residual);
#pragma unroll
      for (int i = 0; i < kPack; ++i) {
        d_input[i] += (d_out[i] * weight[i] - shift - x[i] * slope) * shares[r].rstd;
      }
      packs(op.d_input)[index(r)] = narrow(d_input);
      d_addend_bias += d_input;
    }
  }

  if (!has_column) return;
  const std::size_t part = blockIdx.x * row_packs + threadIdx.x, target = gridDim.x * row_packs;
  store_floats(sums, part, d_weight);
  store_floats(sums, target + part, d_bias);
  store_floats(sums, 2 * target + part, d_addend_bias);
}

void layer_norm_backward(Device& device, const LayerNormBackward& op) {
  const auto kernel = layer_norm_backward_kernel;
  const int threads = pieces(op.channels / kPack, kWarp) * kWarp;
  const int parts = min(pieces(op.rows, kBackwardRows),
                        device.resident_blocks(reinterpret_cast<const void*>(kernel), threads));
  float* sums = device.scratch<float>(PartialSums::kMaxTargets * parts * op.channels);
  launch("starting a layer norm's gradient", device, kernel, parts, threads, op, sums);
  finish_column_sums(device, {sums, {op.d_weight, op.d_bias, op.d_addend_bias}, parts, op.write});
}

}  // namespace gpt2::cuda::kernels
