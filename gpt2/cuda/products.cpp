#include "gpt2/cuda/products.h"

#include <cublasLt.h>

#include <cstdint>
#include <map>
#include <tuple>

#include "gpt2/base/error.h"
#include "gpt2/base/text.h"

namespace gpt2::cuda {
namespace {

// What NVIDIA recommends for Hopper and later. Older cards use less of it.
constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20;

using Description = Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy>;
using MatrixLayout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;

void require(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(concat({"cuBLASLt failed while ", doing, ": ", cublasLtGetStatusString(status)}));
}

cudaDataType_t library_type(DType type) {
  return type == DType::bf16 ? CUDA_R_16BF : type == DType::fp16 ? CUDA_R_16F : CUDA_R_32F;
}

template <typename T>
void set(const Description& description, cublasLtMatmulDescAttributes_t key, T value) {
  require(cublasLtMatmulDescSetAttribute(description.get(), key, &value, sizeof value),
          "describing a product");
}

template <typename T>
void set(const Preference& preference, cublasLtMatmulPreferenceAttributes_t key, T value) {
  require(cublasLtMatmulPreferenceSetAttribute(preference.get(), key, &value, sizeof value),
          "stating a preference");
}

// The library is column-major, so it sees each of our matrices transposed and computes
// out^T = right^T * left^T.
MatrixLayout layout_of(const Factor& factor, int rows, int columns) {
  if (factor.transposed) std::swap(rows, columns);
  cublasLtMatrixLayout_t layout = nullptr;
  require(
      cublasLtMatrixLayoutCreate(&layout, library_type(factor.values.type), columns, rows, columns),
      "describing a matrix");
  return MatrixLayout(layout);
}

// The largest power of two, up to 256, that divides every address.
std::uint32_t alignment_of(const Product& product) {
  std::uintptr_t bits = 256;
  for (const Tensor& tensor :
       {product.out, product.left.values, product.right.values, product.bias}) {
    bits |= reinterpret_cast<std::uintptr_t>(tensor.data);
  }
  return static_cast<std::uint32_t>(bits & (~bits + 1));
}

// All that the choice of an algorithm depends on.
auto key_of(const Product& p) {
  return std::make_tuple(p.rows, p.columns, p.depth, p.left.transposed, p.right.transposed,
                         p.out.type, static_cast<bool>(p.bias), alignment_of(p));
}

Preference preference_for(const Product& product) {
  cublasLtMatmulPreference_t handle = nullptr;
  require(cublasLtMatmulPreferenceCreate(&handle), "stating a preference");
  Preference preference(handle);
  set(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{kWorkspaceBytes});
  // The other ways to split a sum round its parts to the storage type.
  set(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
      std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (const auto key :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    set(preference, key, alignment_of(product));
  }
  return preference;
}

Description description_of(const Product& product, bool tf32) {
  const bool rounded = tf32 && product.out.type == DType::fp32;
  cublasLtMatmulDesc_t handle = nullptr;
  require(cublasLtMatmulDescCreate(
              &handle, rounded ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F),
          "describing a product");
  Description description(handle);
  const auto operation = [](const Factor& factor) -> std::int32_t {
    return factor.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  set(description, CUBLASLT_MATMUL_DESC_TRANSA, operation(product.right));
  set(description, CUBLASLT_MATMUL_DESC_TRANSB, operation(product.left));
  if (product.bias) {
    set(description, CUBLASLT_MATMUL_DESC_EPILOGUE, std::uint32_t{CUBLASLT_EPILOGUE_BIAS});
    set(description, CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias.data);
  }
  return description;
}

struct Plan {
  Plan(cublasLtHandle_t library, const Product& product, bool tf32)
      : description(description_of(product, tf32)),
        left(layout_of(product.left, product.rows, product.depth)),
        right(layout_of(product.right, product.depth, product.columns)),
        out(layout_of({product.out}, product.rows, product.columns)) {
    int found = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        library, description.get(), right.get(), left.get(), out.get(), out.get(),
        preference_for(product).get(), 1, &choice, &found);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) require(status, "choosing an algorithm");
    if (found == 0) {
      throw Error(
          concat({"cuBLASLt has no ", name_of(product.out.type), " product of ", product.rows,
                  " x ", product.depth, " by ", product.depth, " x ", product.columns,
                  " for this card. Try another batch size or precision."}));
    }
  }

  Description description;
  MatrixLayout left, right, out;
  cublasLtMatmulHeuristicResult_t choice{};
};

}  // namespace

struct Products::State {
  cudaStream_t stream = nullptr;
  bool tf32 = false;
  DeviceMemory workspace;
  Owned<cublasLtHandle_t, cublasLtDestroy> library;
  std::map<decltype(key_of(Product{})), Plan> plans;
};

Products::Products(const Device& device, bool tf32) : state_(std::make_unique<State>()) {
  state_->stream = device.stream();
  state_->tf32 = tf32;
  state_->workspace = allocate_on_device(kWorkspaceBytes);
  cublasLtHandle_t library = nullptr;
  require(cublasLtCreate(&library), "starting");
  state_->library.reset(library);
}

Products::~Products() = default;

void Products::multiply(const Product& product) {
  const cublasLtHandle_t library = state_->library.get();
  const Plan& plan =
      state_->plans.try_emplace(key_of(product), library, product, state_->tf32).first->second;
  if (product.bias) set(plan.description, CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias.data);
  const float one = 1, kept = product.write == Write::accumulate ? 1.0f : 0.0f;
  require(
      cublasLtMatmul(library, plan.description.get(), &one, product.right.values.data,
                     plan.right.get(), product.left.values.data, plan.left.get(), &kept,
                     product.out.data, plan.out.get(), product.out.data, plan.out.get(),
                     &plan.choice.algo, state_->workspace.get(), kWorkspaceBytes, state_->stream),
      "multiplying");
}

std::string Products::library() { return "cuBLASLt " + dotted_version(cublasLtGetVersion()); }

}  // namespace gpt2::cuda
