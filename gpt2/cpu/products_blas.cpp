#ifdef BUILDTOOL_BLAS_ACCELERATE
#include <Accelerate/Accelerate.h>
#else
#include <cblas.h>
#endif

#include <algorithm>

#include "gpt2/cpu/products.h"

#ifdef BUILDTOOL_BLAS_SCIPY_PREFIX
#define GPT2_BLAS(name) scipy_##name
#else
#define GPT2_BLAS(name) name
#endif

namespace gpt2::cpu {

void multiply(Workers&, const Product& p) {
  if (p.bias && !p.accumulate) {
    for (int row = 0; row < p.rows; ++row)
      std::copy_n(p.bias, p.columns, p.out + row * p.out_stride);
  }
  const float beta = p.bias || p.accumulate ? 1.0f : 0.0f;
  const auto order = [](const Matrix& m) { return m.transposed ? CblasTrans : CblasNoTrans; };
  const auto stride = [](const Matrix& m) { return static_cast<int>(m.stride); };
  GPT2_BLAS(cblas_sgemm)(CblasRowMajor, order(p.left), order(p.right), p.rows, p.columns, p.depth,
                         1.0f, p.left.data, stride(p.left), p.right.data, stride(p.right), beta,
                         p.out, static_cast<int>(p.out_stride));
}

std::string blas_library() {
#ifdef BUILDTOOL_BLAS_ACCELERATE
  return "Accelerate";
#else
  return GPT2_BLAS(openblas_get_config)();
#endif
}

}  // namespace gpt2::cpu
