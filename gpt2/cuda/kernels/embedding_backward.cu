// The host groups the rows by token while the card is still busy with the layers. One block then
// owns each token's gradient, which needs no atomics.
#include <vector>

#include "gpt2/cuda/kernels/reduce.cuh"

namespace gpt2::cuda::kernels {

constexpr int kTokenWarps = 4;
constexpr int kPositionThreads = 128;

// Block (g, s) sums slice s of the rows listed in order[starts[g]] .. order[starts[g + 1] - 1].
static __global__ void __launch_bounds__(kWarp* kTokenWarps)
    token_gradient_kernel(EmbeddingBackward op, const int* order, const int* starts) {
  const std::size_t row_packs = op.channels / kPack;
  const unsigned column = blockIdx.y * kWarp + threadIdx.x;
  const int first = starts[blockIdx.x], last = starts[blockIdx.x + 1];
  Values sum{};
  if (column < row_packs) {
#pragma unroll 4
    for (int i = first + threadIdx.y; i < last; i += kTokenWarps) {
      sum += widen(packs(op.d_out)[order[i] * row_packs + column]);
    }
  }
  sum = sum_block_rows<kWarp, kTokenWarps>(sum);
  if (threadIdx.y == 0 && column < row_packs) {
    const int token = ids(op.tokens)[order[first]];
    store_gradient(packs(op.d_token_table)[token * row_packs + column], sum, Write::accumulate);
  }
}

static __global__ void __launch_bounds__(kPositionThreads)
    position_gradient_kernel(EmbeddingBackward op, std::size_t sequence_packs) {
  const std::size_t index = thread_index();
  if (index >= sequence_packs) return;
  Values sum{};
#pragma unroll 4
  for (int b = 0; b < op.batch; ++b) sum += widen(packs(op.d_out)[b * sequence_packs + index]);
  store_gradient(packs(op.d_position_table)[index], sum, op.write);
}

// A counting sort. Returns the rows in order of token, followed by where each token's rows start
// and, last, where they all end.
static std::vector<int> group_by_token(const std::int32_t* tokens, int rows, std::size_t vocab) {
  std::vector<int> next(vocab);
  for (int row = 0; row < rows; ++row) ++next[tokens[row]];
  std::vector<int> groups(rows);
  int start = 0;
  for (int& slot : next) {
    const int count = slot;
    if (count > 0) groups.push_back(start);
    slot = start;
    start += count;
  }
  groups.push_back(rows);
  for (int row = 0; row < rows; ++row) groups[next[tokens[row]]++] = row;
  return groups;
}

void embedding_backward(Device& device, const EmbeddingBackward& op) {
  const int rows = op.batch * op.time, row_packs = op.channels / kPack;
  const std::size_t sequence_packs = static_cast<std::size_t>(op.time) * row_packs;
  launch("starting the positions' gradient", device, position_gradient_kernel,
         pieces(sequence_packs, kPositionThreads), kPositionThreads, op, sequence_packs);

  const auto groups = group_by_token(op.host_tokens, rows, op.d_token_table.count / op.channels);
  int* order = device.scratch<int>(2 * static_cast<std::size_t>(rows) + 1);
  check(cudaMemcpyAsync(order, groups.data(), groups.size() * sizeof(int), cudaMemcpyHostToDevice,
                        device.stream()),
        "copying the order of the tokens");
  const int distinct = static_cast<int>(groups.size()) - rows - 1;
  launch("starting the tokens' gradient", device, token_gradient_kernel,
         dim3(distinct, pieces(row_packs, kWarp)), dim3(kWarp, kTokenWarps), op, order,
         order + rows);
}

}  // namespace gpt2::cuda::kernels
