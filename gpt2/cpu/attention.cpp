#include "gpt2/cpu/attention.h"

#include <algorithm>
#include <cmath>

#include "gpt2/base/math.h"

namespace gpt2::cpu {
namespace {

// Scores exist for this many queries at a time, and only up to the last key that they may see.
constexpr int kQueries = 64;

float score_scale(int head_size) { return 1 / std::sqrt(static_cast<float>(head_size)); }

// Where one head of one sequence lies.
struct Head {
  Head(const AttentionShape& shape, int index)
      : time(shape.time),
        size(shape.head_size),
        channels(area(shape.heads, size)),
        stride(3 * channels),
        out(area(index / shape.heads, time) * channels + area(index % shape.heads, size)),
        query(area(index / shape.heads, time) * stride + area(index % shape.heads, size)),
        key(query + channels),
        value(key + channels),
        statistics(area(index, time)) {}

  int time, size;
  std::size_t channels, stride;                    // between rows of the output, and of qkv
  std::size_t out, query, key, value, statistics;  // offsets of the first row
};

std::size_t cost_of_head(const AttentionShape& shape) {
  return area(shape.time, shape.time) * (shape.head_size / 16 + 1);
}

void attend_head(const Kernels& kernels, const Attention& op, const Head& head, float* scratch) {
  const float* qkv = op.qkv.as<float>();
  float* scores = scratch + kMultiplyScratch;
  for (int first = 0; first < head.time; first += kQueries) {
    const int queries = std::min(kQueries, head.time - first), keys = first + queries;
    const std::size_t width = keys;
    const Matrix q{qkv + head.query + first * head.stride, head.stride, false};
    const Matrix k_transposed{qkv + head.key, head.stride, true};
    const Matrix v{qkv + head.value, head.stride, false};
    kernels.multiply({scores, width, q, k_transposed, queries, keys, head.size, false, nullptr},
                     scratch);
    for (int t = first; t < keys; ++t) {
      float* row = scores + (t - first) * width;
      op.log_sum_exp.as<float>()[head.statistics + t] =
          static_cast<float>(kernels.softmax(row, t + 1, score_scale(head.size), 1));
      std::fill(row + t + 1, row + keys, 0.0f);
    }
    float* out = op.out.as<float>() + head.out + first * head.channels;
    kernels.multiply(
        {out, head.channels, {scores, width, false}, v, queries, head.size, keys, false, nullptr},
        scratch);
  }
}

void attend_head_backward(const Kernels& kernels, const AttentionBackward& op, const Head& head,
                          float* scratch) {
  const float* qkv = op.qkv.as<float>();
  float* d_qkv = op.d_qkv.as<float>();
  float* p = scratch + kMultiplyScratch;
  float* d_p = p + area(kQueries, head.time);
  // The last block of queries sees every key, so going backwards lets it overwrite all gradients.
  for (int first = (head.time - 1) / kQueries * kQueries; first >= 0; first -= kQueries) {
    const int queries = std::min(kQueries, head.time - first), keys = first + queries;
    const std::size_t width = keys;
    const auto score = [&](float* out, Matrix rows, std::size_t columns) {
      const Matrix transposed{qkv + columns, head.stride, true};
      kernels.multiply({out, width, rows, transposed, queries, keys, head.size, false, nullptr},
                       scratch);
    };
    const auto mix = [&](std::size_t to, Matrix factors, Matrix rows) {
      const bool by_key = factors.transposed;
      kernels.multiply({d_qkv + to, head.stride, factors, rows, by_key ? keys : queries, head.size,
                        by_key ? queries : keys, by_key && keys < head.time, nullptr},
                       scratch);
    };
    const Matrix q{qkv + head.query + first * head.stride, head.stride, false};
    const Matrix d_out{op.d_out.as<float>() + head.out + first * head.channels, head.channels,
                       false};
    score(p, q, head.key);
    score(d_p, d_out, head.value);
    for (int t = first; t < keys; ++t) {
      const std::size_t row = (t - first) * width, at = head.out + t * head.channels;
      float expected = 0;
      kernels.dot_rows(&expected, op.d_out.as<float>() + at, 0, op.out.as<float>() + at, nullptr, 1,
                       head.size);
      kernels.softmax_backward(p + row, d_p + row, t + 1, score_scale(head.size),
                               op.log_sum_exp.as<float>()[head.statistics + t], expected);
      std::fill(p + row + t + 1, p + row + keys, 0.0f);
      std::fill(d_p + row + t + 1, d_p + row + keys, 0.0f);
    }
    mix(head.value, {p, width, true}, d_out);
    mix(head.key, {d_p, width, true}, q);
    mix(head.query + first * head.stride, {d_p, width, false},
        {qkv + head.key, head.stride, false});
  }
}

}  // namespace

void attend(Workers& workers, const Attention& op) {
  const std::size_t floats = kMultiplyScratch + area(kQueries, op.shape.time);
  workers.run(op.shape.batch * op.shape.heads, cost_of_head(op.shape), [&](int index, int thread) {
    attend_head(workers.kernels, op, Head(op.shape, index), workers.scratch(thread, floats));
  });
}

void attend_backward(Workers& workers, const AttentionBackward& op) {
  const std::size_t floats = kMultiplyScratch + 2 * area(kQueries, op.shape.time);
  workers.run(op.shape.batch * op.shape.heads, cost_of_head(op.shape), [&](int index, int thread) {
    attend_head_backward(workers.kernels, op, Head(op.shape, index),
                         workers.scratch(thread, floats));
  });
}

void attend_cached(Workers& workers, const CachedAttention& op) {
  const Kernels& kernels = workers.kernels;
  const float* cache = op.cache.as<float>();
  workers.run(op.heads, 4 * area(op.time, op.head_size), [&](int index, int thread) {
    const Head head({1, op.time, op.heads, op.head_size}, index);
    const float* query = cache + head.query + (op.time - 1) * head.stride;
    float* scores = workers.scratch(thread, op.time);
    kernels.dot_rows(scores, cache + head.key, head.stride, query, nullptr, op.time, head.size);
    kernels.softmax(scores, op.time, score_scale(head.size), 1);
    kernels.mix_rows(op.out.as<float>() + head.out, cache + head.value, head.stride, scores,
                     op.time, head.size);
  });
}

}  // namespace gpt2::cpu
