// How this process was started: alone, or by mpirun or srun as one of several.
#pragma once

#include <memory>
#include <string>

#include "gpt2/model/ranks.h"

namespace gpt2 {

// Meets the other ranks, if there are any. Throws an InputError if there are and they cannot work
// together, which `cooperates` rules out for a program that has no work to share.
std::unique_ptr<Ranks> join_ranks(bool cooperates);

}  // namespace gpt2
