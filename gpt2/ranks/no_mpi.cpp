#include "gpt2/ranks/mpi.h"

namespace gpt2 {

std::unique_ptr<Ranks> start_mpi() { return nullptr; }

std::string mpi_library() { return "none"; }

}  // namespace gpt2
