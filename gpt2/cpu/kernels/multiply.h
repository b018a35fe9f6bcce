// Matrix products. Every output is summed in order of depth: a chain of fused multiply-adds for
// each kBlockDepth terms, then the chains one after the other. So the tile's shape changes no bit,
// and small terms are not lost in one long chain, as they would be over a vocabulary.
#pragma once

#include "gpt2/cpu/kernels/lanes.h"

namespace gpt2::cpu {
namespace {

constexpr int kTileColumns = kTileVecs * kLanes;

// A packed block of the left matrix stays in L2 while panels of the right one pass by.
constexpr int kBlockDepth = 256;
constexpr int kBlockRows = (256 + kTileRows - 1) / kTileRows * kTileRows;
constexpr int kLeftStride = kBlockDepth + kLanes;  // keeps a tile's rows in different cache sets
constexpr int kPanelFloats = kBlockDepth * kTileColumns;
static_assert(kBlockRows * kLeftStride + kPanelFloats <= kMultiplyScratch);

void transpose(float* out, std::size_t out_stride, const float* in, std::size_t in_stride, int rows,
               int columns) {
  const int whole_rows = rows / kBlock * kBlock, whole_columns = columns / kBlock * kBlock;
  for (int i = 0; i < whole_rows; i += kBlock) {
    for (int j = 0; j < whole_columns; j += kBlock) {
      transpose_block(out + j * out_stride + i, out_stride, in + i * in_stride + j, in_stride);
    }
  }
  for (int i = whole_columns == columns ? whole_rows : 0; i < rows; ++i) {
    for (int j = i < whole_rows ? whole_columns : 0; j < columns; ++j) {
      out[j * out_stride + i] = in[i * in_stride + j];
    }
  }
}

const float* element(const Matrix& matrix, int i, int j) {
  return matrix.data + (matrix.transposed ? j * matrix.stride + i : i * matrix.stride + j);
}

// Copies rows x columns, from (i, j) on, to row-major `out`, and zeroes `padded_columns` if more.
void pack(float* out, int out_stride, const Matrix& matrix, int i, int j, int rows, int columns,
          int padded_columns) {
  const float* in = element(matrix, i, j);
  if (columns < padded_columns) std::memset(out, 0, area(rows, out_stride) * sizeof(float));
  if (matrix.transposed) return transpose(out, out_stride, in, matrix.stride, columns, rows);
  for (int row = 0; row < rows; ++row, in += matrix.stride, out += out_stride) {
    for (int c = 0; c < columns; c += kLanes) store(out + c, load(in + c, columns - c));
  }
}

// Walks over the cache lines of a piece of a matrix, to fetch it while arithmetic hides the wait.
struct Lookahead {
  const float* row;
  std::size_t stride;
  int rows, columns, column;

  GPT2_INLINE void fetch_line() {
    if (rows <= 0) return;
    prefetch(row + column);
    column += kLanes;
    if (column < columns) return;
    column = 0;
    if (--rows > 0) row += stride;
  }
};

Lookahead look_at(const Matrix& matrix, int i, int j, int rows, int columns) {
  if (rows <= 0 || columns <= 0) return {nullptr, 0, 0, 0, 0};
  return {element(matrix, i, j), matrix.stride, matrix.transposed ? columns : rows,
          matrix.transposed ? rows : columns, 0};
}

// One step of depth: a column of the left tile times a row of the panel.
GPT2_INLINE void add_terms(Vec (&sums)[kTileRows][kTileVecs], const float* left,
                           const float* panel) {
  Vec right[kTileVecs];
  GPT2_UNROLL
  for (int v = 0; v < kTileVecs; ++v) right[v] = load(panel + v * kLanes);
  GPT2_UNROLL
  for (int r = 0; r < kTileRows; ++r) {
    const Vec factor = splat(left[r * kLeftStride]);
    GPT2_UNROLL
    for (int v = 0; v < kTileVecs; ++v) sums[r][v] = fused(factor, right[v], sums[r][v]);
  }
}

// A whole tile: out = start + left * panel. A null `start` is zero.
GPT2_NOINLINE void multiply_tile(float* out, std::size_t out_stride, const float* start,
                                 std::size_t start_stride, const float* left, const float* panel,
                                 int depth, Lookahead& next_panel, Lookahead next_tile) {
  Vec sums[kTileRows][kTileVecs];
  GPT2_UNROLL
  for (int r = 0; r < kTileRows; ++r) {
    GPT2_UNROLL
    for (int v = 0; v < kTileVecs; ++v) sums[r][v] = splat(0);
  }
  int k = 0;
  for (; k + kTileSteps <= depth; k += kTileSteps) {
    next_panel.fetch_line();
    next_tile.fetch_line();
    GPT2_UNROLL
    for (int i = 0; i < kTileSteps; ++i) {
      add_terms(sums, left + k + i, panel + (k + i) * kTileColumns);
    }
  }
  for (; k < depth; ++k) add_terms(sums, left + k, panel + k * kTileColumns);
  GPT2_UNROLL
  for (int r = 0; r < kTileRows; ++r) {
    GPT2_UNROLL
    for (int v = 0; v < kTileVecs; ++v) {
      if (start) sums[r][v] = sums[r][v] + load(start + r * start_stride + v * kLanes);
      store(out + r * out_stride + v * kLanes, sums[r][v]);
    }
  }
}

// One packed block of `rows` x `depth`, at (first_row, first_k), times one panel at `column`.
void multiply_panel(const Product& p, const float* left, const float* panel, int first_row,
                    int rows, int first_k, int depth, int column, Lookahead next_panel) {
  const int columns = least(kTileColumns, p.columns - column);
  const bool continues = p.accumulate || first_k > 0;
  const Matrix result{p.out, p.out_stride, false};
  for (int row = 0; row < rows; row += kTileRows, left += kTileRows * kLeftStride) {
    float* out = p.out + (first_row + row) * p.out_stride + column;
    const float* start = continues ? out : p.bias ? p.bias + column : nullptr;
    const std::size_t start_stride = continues ? p.out_stride : 0;
    const int height = least(kTileRows, rows - row);
    const Lookahead next_tile = look_at(result, first_row + row + kTileRows, column,
                                        least(kTileRows, rows - row - kTileRows), columns);
    if (height == kTileRows && columns == kTileColumns) {
      multiply_tile(out, p.out_stride, start, start_stride, left, panel, depth, next_panel,
                    next_tile);
      continue;
    }
    float edge[kTileRows][kTileColumns] = {};
    const std::size_t bytes = columns * sizeof(float);
    for (int r = 0; start && r < height; ++r) std::memcpy(edge[r], start + r * start_stride, bytes);
    multiply_tile(edge[0], kTileColumns, start ? edge[0] : nullptr, kTileColumns, left, panel,
                  depth, next_panel, next_tile);
    for (int r = 0; r < height; ++r) std::memcpy(out + r * p.out_stride, edge[r], bytes);
  }
}

void multiply(const Product& p, float* scratch) {
  float* const panel = scratch;
  float* const left = scratch + kPanelFloats;
  for (int row = 0; row < p.rows; row += kBlockRows) {
    const int rows = least(kBlockRows, p.rows - row);
    const int spare_rows = (kTileRows - rows % kTileRows) % kTileRows;
    std::memset(left + rows * kLeftStride, 0, area(spare_rows, kLeftStride) * sizeof(float));
    for (int k = 0; k < p.depth; k += kBlockDepth) {
      const int depth = least(kBlockDepth, p.depth - k);
      pack(left, kLeftStride, p.left, row, k, rows, depth, depth);
      for (int column = 0; column < p.columns; column += kTileColumns) {
        pack(panel, kTileColumns, p.right, k, column, depth,
             least(kTileColumns, p.columns - column), kTileColumns);
        const bool wraps = column + kTileColumns >= p.columns;
        const int next_k = wraps ? k + depth : k, next_column = wraps ? 0 : column + kTileColumns;
        multiply_panel(p, left, panel, row, rows, k, depth, column,
                       look_at(p.right, next_k, next_column, least(kBlockDepth, p.depth - next_k),
                               least(kTileColumns, p.columns - next_column)));
      }
    }
  }
}

}  // namespace
}  // namespace gpt2::cpu
