#include "gpt2/cpu/load.h"

#include <algorithm>

namespace gpt2::cpu {
namespace {

constexpr std::size_t kBandFloats = 64 * 1024;

// Some whole rows of a stored matrix.
struct Band {
  const Transfer* transfer;
  std::size_t first_row, rows;
};

void load_band(Workers& workers, const Source& source, const Band& band, int thread) {
  const Transfer& transfer = *band.transfer;
  const std::size_t first = band.first_row * transfer.columns, count = band.rows * transfer.columns;
  float* const scratch = workers.scratch(thread, 2 * count);
  float* const values = transfer.transpose ? scratch : transfer.to.as<float>() + first;
  float* const stored = transfer.stored == DType::fp32 ? values : scratch + count;
  const std::size_t element = size_of(transfer.stored);
  source.read(transfer.offset + first * element, stored, count * element);
  if (stored != values) widen(values, stored, transfer.stored, count);
  if (!transfer.transpose) return;
  // Narrow strips, so that each line of the target is finished while it is in the cache.
  constexpr std::size_t kStrip = 16;
  for (std::size_t column = 0; column < transfer.columns; column += kStrip) {
    workers.kernels.transpose(transfer.to.as<float>() + column * transfer.rows + band.first_row,
                              transfer.rows, values + column, transfer.columns,
                              static_cast<int>(band.rows),
                              static_cast<int>(std::min(kStrip, transfer.columns - column)));
  }
}

}  // namespace

void load_tensors(Workers& workers, const Source& source, const std::vector<Transfer>& transfers) {
  // Neighbouring bands go to one task, so that threads rarely fault on one huge page.
  constexpr std::size_t kBandsPerTask = 32;
  std::vector<Band> bands;
  for (const Transfer& transfer : transfers) {
    const std::size_t rows = (kBandFloats / transfer.columns / 64 + 1) * 64;
    for (std::size_t row = 0; row < transfer.rows; row += rows) {
      bands.push_back({&transfer, row, std::min(rows, transfer.rows - row)});
    }
  }
  const auto tasks = static_cast<int>((bands.size() + kBandsPerTask - 1) / kBandsPerTask);
  workers.run(tasks, kBandFloats, [&](int task, int thread) {
    const std::size_t end = std::min(bands.size(), (task + 1) * kBandsPerTask);
    for (std::size_t i = task * kBandsPerTask; i < end; ++i) {
      load_band(workers, source, bands[i], thread);
    }
  });
}

}  // namespace gpt2::cpu
