// Causal attention with a running softmax: whenever a tile raises a row's largest score, what the
// row has summed so far is scaled down to match.
#include "gpt2/cuda/kernels/attention.cuh"

namespace gpt2::cuda::kernels {

template <Math kMath>
static __global__ void __launch_bounds__(kAttentionThreads) attention_kernel(Attention op) {
  const Assignment mine(op.shape, Owns::queries);
  const float to_exponent = mine.scale * kLog2E;
  HeadAccumulator out{};
  // Every query sees key 0, so the first tile makes `top` finite. Each lane sums its own columns.
  float top[2] = {minus_infinity(), minus_infinity()}, total[2] = {};

  stream_keys<kMath>(mine, op.qkv, [&](Scores scores, const Tile&, const Tile& values) {
    float new_top[2] = {top[0], top[1]}, fade[2];
    for_each_place<kTileRows>([&](int j, int h) {
      new_top[h] = fmaxf(new_top[h], fmaxf(scores.at[j][h].x, scores.at[j][h].y));
    });
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      new_top[h] = across_lanes<Max, 4>(new_top[h]);
      fade[h] = fast_exp2((top[h] - new_top[h]) * to_exponent);
      top[h] = new_top[h];
      total[h] *= fade[h];
    }
    for_each_place<kMaxHeadSize>([&](int j, int h) {
      out.at[j][h].x *= fade[h];
      out.at[j][h].y *= fade[h];
    });
    for_each_place<kTileRows>([&](int j, int h) {
      float2& weight = scores.at[j][h];
      weight.x = fast_exp2(fmaf(weight.x, to_exponent, -top[h] * to_exponent));
      weight.y = fast_exp2(fmaf(weight.y, to_exponent, -top[h] * to_exponent));
      total[h] += weight.x + weight.y;
    });
    multiply<kMath, Form::plain>(out, as_operand(scores), values);
  });

#pragma unroll
  for (int h = 0; h < 2; ++h) {
    total[h] = across_lanes<Sum, 4>(total[h]);
    const int row = mine.warp_row + lane_row(h);
    if (row < op.shape.time && lane_column(0) == 0) {
      mine.statistics(op.log_sum_exp)[row] = top[h] * mine.scale + logf(total[h]);
    }
  }
  mine.of(op.out).store(mine.warp_row, out, {1.0f / total[0], 1.0f / total[1]});
}

void attention(Device& device, const Attention& op, bool tf32) {
  launch("starting attention", device,
         tf32 ? attention_kernel<Math::tensor_cores> : attention_kernel<kWithoutTf32>,
         attention_blocks(op.shape), kAttentionThreads, op);
}

}  // namespace gpt2::cuda::kernels
