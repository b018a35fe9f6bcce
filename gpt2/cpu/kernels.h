// The single-threaded kernels of one instruction set. Every set gives the same bits.
//
// Files compiled for a particular instruction set include this one, so it holds plain data only:
// the linker could hand an inline function compiled there to a CPU that cannot run it.
#pragma once

#include <cstddef>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define GPT2_X86_64
#elif defined(__aarch64__) || defined(_M_ARM64)
#define GPT2_ARM64
#endif

namespace gpt2::cpu {

// Element (i, j) is data[i * stride + j], or data[j * stride + i] if transposed.
struct Matrix {
  const float* data;
  std::size_t stride;
  bool transposed;
};

// out = start + left * right, where start is `out` itself, the bias in every row, or zero.
struct Product {
  float* out;  // (rows, columns)
  std::size_t out_stride;
  Matrix left;   // (rows, depth)
  Matrix right;  // (depth, columns)
  int rows, columns, depth;
  bool accumulate;
  const float* bias;
};

// Floats of scratch that Kernels::multiply needs.
constexpr std::size_t kMultiplyScratch = 128 * 1024;

// One row of a layer norm. `addend` and `sum` may both be null.
struct NormRow {
  float *out, *mean, *rstd, *sum;
  const float *input, *addend, *weight, *bias;
  int channels;
  float epsilon;
};

struct NormGradientRow {
  float* d_input;
  const float *d_out, *input, *weight;
  float mean, rstd;
  int channels;
  bool add_residual;
};

// Sums over rows, for some neighbouring columns. With `input`, each value is first multiplied by
// (input - mean) * rstd.
struct ColumnSums {
  float* out;
  const float *values, *input, *mean, *rstd;
  std::size_t stride;
  int rows, columns;
  bool accumulate;
};

// w = w * keep - step_size * m / (sqrt(v * inverse_correction2) + epsilon)
struct AdamRange {
  float *weights, *first_moment, *second_moment;
  const float* gradients;
  int count;  // a multiple of 16
  float gradient_scale, beta1, beta2, inverse_correction2, epsilon, step_size, keep;
};

struct Kernels {
  void (*multiply)(const Product& product, float* scratch);

  // out[i] = dot(matrix row i, vector) + bias[i]; `bias` may be null.
  void (*dot_rows)(float* out, const float* matrix, std::size_t stride, const float* vector,
                   const float* bias, int rows, int columns);

  // out = the sum of matrix row i times factors[i].
  void (*mix_rows)(float* out, const float* matrix, std::size_t stride, const float* factors,
                   int rows, int columns);

  // out[j * out_stride + i] = in[i * in_stride + j]
  void (*transpose)(float* out, std::size_t out_stride, const float* in, std::size_t in_stride,
                    int rows, int columns);

  void (*layer_norm)(const NormRow& row);
  void (*layer_norm_backward)(const NormGradientRow& row);
  void (*column_sums)(const ColumnSums& sums);

  void (*gelu)(float* out, const float* input, int count);
  void (*gelu_backward)(float* gradient, const float* input, int count);

  // values = softmax(values * scale) * factor. Returns the log-sum-exp of the scaled values.
  double (*softmax)(float* values, int count, float scale, float factor);

  // Turns scores into probabilities, and the probabilities' gradient into the scores'.
  void (*softmax_backward)(float* scores, float* gradient, int count, float scale,
                           float log_sum_exp, float expected_gradient);

  float (*sum_of_squares)(const float* values, int count);
  void (*adamw)(const AdamRange& range);
};

extern const Kernels kScalarKernels;
#if defined(GPT2_X86_64)
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;
#elif defined(GPT2_ARM64)
extern const Kernels kNeonKernels;
#endif

}  // namespace gpt2::cpu
