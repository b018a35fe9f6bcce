// Describes a matrix product to the cuDNN frontend, which needs no GPU to work out its shape.
#include <cudnn_frontend.h>

#include <cstdio>

namespace fe = cudnn_frontend;

int main() {
  std::printf("cudnn %zu\n", cudnnGetVersion());
  fe::graph::Graph graph;
  graph.set_io_data_type(fe::DataType_t::HALF).set_compute_data_type(fe::DataType_t::FLOAT);
  auto a =
      graph.tensor(fe::graph::Tensor_attributes().set_dim({1, 8, 16}).set_stride({128, 16, 1}));
  auto b = graph.tensor(fe::graph::Tensor_attributes().set_dim({1, 16, 4}).set_stride({64, 4, 1}));
  auto c = graph.matmul(a, b, fe::graph::Matmul_attributes());
  c->set_output(true);
  if (auto status = graph.validate(); status.is_bad()) {
    std::puts(status.get_message().c_str());
    return 1;
  }
  return c->get_dim() == std::vector<int64_t>{1, 8, 4} ? 0 : 1;
}
