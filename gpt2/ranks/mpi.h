// The build links one of two implementations: mpi.cpp, or no_mpi.cpp.
#pragma once

#include <memory>
#include <string>

#include "gpt2/model/ranks.h"

namespace gpt2 {

// Null without MPI. Once in a process.
std::unique_ptr<Ranks> start_mpi();

// Its name and version, or "none".
std::string mpi_library();

}  // namespace gpt2
