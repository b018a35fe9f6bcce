#include <algorithm>

#include "gpt2/base/math.h"
#include "gpt2/cpu/products.h"

namespace gpt2::cpu {
namespace {

// One row times a transposed matrix, as in generation: each output is a dot product.
void multiply_row(Workers& workers, const Product& p) {
  const int length = divide_up(divide_up(p.columns, workers.threads()), 16) * 16;
  workers.run(divide_up(p.columns, length), area(length, p.depth), [&](int index, int) {
    const int first = index * length;
    workers.kernels.dot_rows(p.out + first, p.right.data + first * p.right.stride, p.right.stride,
                             p.left.data, p.bias ? p.bias + first : nullptr,
                             std::min(length, p.columns - first), p.depth);
  });
}

Product part_of(Product p, int row, int rows, int column, int columns) {
  p.out += row * p.out_stride + column;
  p.left.data += p.left.transposed ? row : row * p.left.stride;
  p.right.data += p.right.transposed ? column * p.right.stride : column;
  if (p.bias) p.bias += column;
  p.rows = std::min(rows, p.rows - row);
  p.columns = std::min(columns, p.columns - column);
  return p;
}

}  // namespace

void multiply(Workers& workers, const Product& p) {
  if (p.rows == 1 && p.right.transposed && !p.left.transposed && !p.accumulate) {
    return multiply_row(workers, p);
  }
  // Each task packs its own operands, so wide tasks waste least. They shrink until the threads have
  // equal shares.
  constexpr int kTaskRows = 256, kWidest = 768, kColumnStep = 48;
  const int down = divide_up(p.rows, kTaskRows);
  int across = divide_up(p.columns, kWidest);
  while (down * across % workers.threads() != 0 && down * across < 8 * workers.threads()) ++across;
  const int columns = divide_up(divide_up(p.columns, across), kColumnStep) * kColumnStep;
  across = divide_up(p.columns, columns);
  const std::size_t cost = area(std::min(p.rows, kTaskRows), columns) * p.depth / 32;
  workers.run(down * across, cost, [&](int index, int thread) {
    workers.kernels.multiply(
        part_of(p, index / across * kTaskRows, kTaskRows, index % across * columns, columns),
        workers.scratch(thread, kMultiplyScratch));
  });
}

std::string blas_library() { return ""; }

}  // namespace gpt2::cpu
