// Every kernel, for the Vec that the including file has defined; see prelude.h.
#pragma once

#include "gpt2/cpu/kernels/gelu.h"
#include "gpt2/cpu/kernels/layer_norm.h"
#include "gpt2/cpu/kernels/matrix_vector.h"
#include "gpt2/cpu/kernels/multiply.h"
#include "gpt2/cpu/kernels/optimizer.h"
#include "gpt2/cpu/kernels/softmax.h"

namespace gpt2::cpu {
namespace {

constexpr Kernels kTable = {
    multiply,    dot_rows, mix_rows,      transpose, layer_norm,       layer_norm_backward,
    column_sums, gelu,     gelu_backward, softmax,   softmax_backward, sum_of_squares,
    adamw};

}  // namespace
}  // namespace gpt2::cpu
