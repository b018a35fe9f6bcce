// What the attention kernels share. None of them stores the matrix of scores: a block owns some
// rows of one head, keeps them in registers, and streams the other side's rows past them in tiles.
#pragma once

#include "gpt2/cuda/kernels/reduce.cuh"
#include "gpt2/cuda/kernels/warp_product.cuh"

namespace gpt2::cuda::kernels {

constexpr int kAttentionWarps = 4;
constexpr int kAttentionThreads = kAttentionWarps * kWarp;
constexpr int kBlockRows = kAttentionWarps * kWarpRows;

using HeadOperand = Operand<kMaxHeadSize>;
using HeadAccumulator = Accumulator<kMaxHeadSize>;
using Scores = Accumulator<kTileRows>;

// Only fp32 has a choice of arithmetic, so the other types compile each kernel once.
constexpr Math kWithoutTf32 = kPrecision == DType::fp32 ? Math::exact : Math::tensor_cores;

// Starts a copy of 16 bytes, or of zeros unless `exists`. Cards before 8.0 copy at once.
__device__ inline void start_copy(void* shared, const void* global, bool exists) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared))), "l"(global),
                 "r"(exists ? 16 : 0)
               : "memory");
#else
  *static_cast<Pack*>(shared) = exists ? *static_cast<const Pack*>(global) : Pack{};
#endif
}

// Calls use(row, stage) for the tiles that start at rows [first, end), while fetch(row, stage)
// brings the next tile into the other of two stages.
template <typename Fetch, typename Use>
__device__ void stream_tiles(int first, int end, Fetch fetch, Use use) {
  fetch(first, 0);
#pragma unroll 1
  for (int row = first, stage = 0; row < end; row += kTileRows, stage ^= 1) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();  // this tile has arrived, and nobody still reads the one before
    if (row + kTileRows < end) fetch(row + kTileRows, stage ^ 1);
    use(row, stage);
  }
}

// One head of one sequence: a (time, size) matrix. Beyond its edges it reads as zero.
struct Head {
  Real* start;
  int stride, time, size;

  __device__ Real* at(int row, int column) const {
    return start + static_cast<std::size_t>(row) * stride + column;
  }

  // By the whole block.
  __device__ void fetch(Tile& tile, int first_row) const {
    constexpr int kRowPacks = kMaxHeadSize / kPack, kRowsAtOnce = kAttentionThreads / kRowPacks;
    const int column = threadIdx.x % kRowPacks * kPack;
#pragma unroll
    for (int pass = 0; pass < kTileRows / kRowsAtOnce; ++pass) {
      const int row = pass * kRowsAtOnce + threadIdx.x / kRowPacks;
      const bool exists = first_row + row < time && column < size;
      start_copy(&tile.at[row][column], exists ? at(first_row + row, column) : start, exists);
    }
  }

  // By one warp, as is `store`.
  __device__ HeadOperand load(int first_row) const {
    HeadOperand rows{};
    for_each_place<kMaxHeadSize>([&](int j, int h) {
      const int row = first_row + lane_row(h), column = lane_column(j);
      if (row < time && column < size) rows.at[j][h] = *reinterpret_cast<Pair*>(at(row, column));
    });
    return rows;
  }

  // Scales the rows lane_row(0) and lane_row(1) by their factors.
  __device__ void store(int first_row, const HeadAccumulator& rows, float2 factors) const {
    for_each_place<kMaxHeadSize>([&](int j, int h) {
      const int row = first_row + lane_row(h), column = lane_column(j);
      const float factor = h == 0 ? factors.x : factors.y;
      if (row < time && column < size) {
        *reinterpret_cast<Pair*>(at(row, column)) =
            narrow(float2{rows.at[j][h].x * factor, rows.at[j][h].y * factor});
      }
    });
  }
};

enum class Part { query, key, value };
enum class Owns { queries, keys };

__host__ __device__ inline int blocks_per_head(const AttentionShape& shape) {
  return pieces(shape.time, kBlockRows);
}

inline int attention_blocks(const AttentionShape& shape) {
  return shape.batch * shape.heads * blocks_per_head(shape);
}

// The rows that this block and warp own. A head's blocks run together, which keeps the streamed
// rows in the L2 cache, and those with the most work come first.
struct Assignment {
  AttentionShape shape;
  int head;  // counted through the whole batch
  int block_row, warp_row;
  float scale;

  __device__ Assignment(const AttentionShape& whole, Owns owns) : shape(whole) {
    const int blocks = blocks_per_head(shape), block = blockIdx.x % blocks;
    head = blockIdx.x / blocks;
    block_row = (owns == Owns::queries ? blocks - 1 - block : block) * kBlockRows;
    warp_row = block_row + threadIdx.x / kWarp * kWarpRows;
    scale = rsqrtf(static_cast<float>(shape.head_size));
  }

  // In a (batch, time, heads, head_size) tensor.
  __device__ Head of(const Tensor& tensor) const { return find(tensor, 1, 0); }

  // In a (batch, time, 3, heads, head_size) tensor.
  __device__ Head of(const Tensor& qkv, Part part) const {
    return find(qkv, 3, static_cast<int>(part));
  }

  __device__ float* statistics(const Tensor& log_sum_exp) const {
    return floats(log_sum_exp) + static_cast<std::size_t>(head) * shape.time;
  }

  __device__ Head find(const Tensor& tensor, int parts, int part) const {
    const int stride = parts * shape.heads * shape.head_size;
    const std::size_t sequence = static_cast<std::size_t>(head / shape.heads) * shape.time * stride;
    const int column = (part * shape.heads + head % shape.heads) * shape.head_size;
    return {reals(tensor) + sequence + column, stride, shape.time, shape.head_size};
  }
};

// own * tile^T, not yet scaled, with minus infinity wherever the key comes after the query.
template <Math kMath, Owns kOwns>
__device__ Scores causal_scores(const HeadOperand& own, int own_row, const Tile& tile,
                                int tile_row) {
  Scores scores{};
  multiply<kMath, Form::transposed>(scores, own, tile);
  constexpr bool kQueries = kOwns == Owns::queries;
  if (kQueries ? tile_row + kTileRows > own_row : own_row + kWarpRows > tile_row) {
    for_each_place<kTileRows>([&](int j, int h) {
      const int ahead = tile_row + lane_column(j) - (own_row + lane_row(h));
      if (kQueries ? ahead > 0 : ahead < 0) scores.at[j][h].x = minus_infinity();
      if (kQueries ? ahead + 1 > 0 : ahead + 1 < 0) scores.at[j][h].y = minus_infinity();
    });
  }
  return scores;
}

// Calls use(scores, key tile, value tile) for each tile of keys that the warp's queries can see.
template <Math kMath, typename Use>
__device__ void stream_keys(const Assignment& mine, const Tensor& qkv, Use use) {
  __shared__ Tile key_tiles[2], value_tiles[2];
  const Head keys = mine.of(qkv, Part::key), values = mine.of(qkv, Part::value);
  const HeadOperand queries = mine.of(qkv, Part::query).load(mine.warp_row);
  stream_tiles(
      0, min(mine.shape.time, mine.block_row + kBlockRows),
      [&](int row, int stage) {
        keys.fetch(key_tiles[stage], row);
        values.fetch(value_tiles[stage], row);
      },
      [&](int row, int stage) {
        if (row >= mine.warp_row + kWarpRows) return;
        use(causal_scores<kMath, Owns::queries>(queries, mine.warp_row, key_tiles[stage], row),
            key_tiles[stage], value_tiles[stage]);
      });
}

}  // namespace gpt2::cuda::kernels
