// Attention for one new token: a block for each head. Each row of threads takes every kKeyRows-th
// key, and each thread in it one pack of the head.
#include <cfloat>

#include "gpt2/cuda/kernels/reduce.cuh"

namespace gpt2::cuda::kernels {

constexpr int kHeadPacks = kMaxHeadSize / kPack;
constexpr int kKeyRows = 64;

static __global__ void __launch_bounds__(kHeadPacks* kKeyRows)
    cached_attention_kernel(CachedAttention op) {
  const int head_packs = op.head_size / kPack;
  const std::size_t part_packs = op.heads * head_packs;
  const bool has_column = static_cast<int>(threadIdx.x) < head_packs;
  const int column = blockIdx.x * head_packs + threadIdx.x;
  const auto load = [&](int time, int part) {
    const bool exists = has_column && time < op.time;
    return widen(exists ? packs(op.cache)[(time * 3 + part) * part_packs + column] : Pack{});
  };
  const Values query = load(op.time - 1, 0);
  const float scale = rsqrtf(static_cast<float>(op.head_size));

  float top = -FLT_MAX, total = 0;
  Values out{};
#pragma unroll 2
  for (int first = 0; first < op.time; first += kKeyRows) {
    const int time = first + threadIdx.y;
    const Values key = load(time, 1), value = load(time, 2);
    float dot = 0;
#pragma unroll
    for (int i = 0; i < kPack; ++i) dot += query[i] * key[i];
    dot = across_lanes<Sum, kHeadPacks>(dot);
    const float score = time < op.time ? dot * scale : minus_infinity();
    const float new_top = fmaxf(top, score);
    const float fade = fast_exp(top - new_top), weight = fast_exp(score - new_top);
    top = new_top;
    total = total * fade + weight;
#pragma unroll
    for (int i = 0; i < kPack; ++i) out[i] = out[i] * fade + weight * value[i];
  }

  __shared__ float tops[kKeyRows], totals[kKeyRows];
  if (threadIdx.x == 0) tops[threadIdx.y] = top, totals[threadIdx.y] = total;
  __syncthreads();
  float common_top = top, common_total = 0;
#pragma unroll 4
  for (int row = 0; row < kKeyRows; ++row) common_top = fmaxf(common_top, tops[row]);
#pragma unroll 4
  for (int row = 0; row < kKeyRows; ++row) {
    common_total += totals[row] * fast_exp(tops[row] - common_top);
  }
  const float share = fast_exp(top - common_top) / common_total;
#pragma unroll
  for (int i = 0; i < kPack; ++i) out[i] *= share;
  out = sum_block_rows<kHeadPacks, kKeyRows>(out);
  if (threadIdx.y == 0 && has_column) packs(op.out)[column] = narrow(out);
}

void cached_attention(Device& device, const CachedAttention& op) {
  launch("starting cached attention", device, cached_attention_kernel, op.heads,
         dim3(kHeadPacks, kKeyRows), op);
}

}  // namespace gpt2::cuda::kernels
