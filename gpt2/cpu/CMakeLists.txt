add_library(gpt2_cpu STATIC
  attention.cpp backend.cpp isa.cpp load.cpp workers.cpp
  kernels/avx2.cpp kernels/avx512.cpp kernels/neon.cpp kernels/scalar.cpp)
gpt2_target_defaults(gpt2_cpu)
target_link_libraries(gpt2_cpu PUBLIC gpt2_core)

include(buildtool_x86_sources)
buildtool_x86_sources(avx2 kernels/avx2.cpp)
buildtool_x86_sources(avx512 kernels/avx512.cpp)

if(GPT2_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(NOT OpenMP_CXX_FOUND)
    message(FATAL_ERROR "GPT2_OPENMP is on, but this compiler has no OpenMP. Install its OpenMP "
                        "library (libomp for clang), or turn GPT2_OPENMP off.")
  endif()
  target_link_libraries(gpt2_cpu PRIVATE OpenMP::OpenMP_CXX)
endif()

if(GPT2_BLAS STREQUAL "none")
  target_sources(gpt2_cpu PRIVATE products_builtin.cpp)
else()
  include(buildtool_find_cblas)
  buildtool_find_cblas(gpt2_cblas ${GPT2_BLAS})
  target_sources(gpt2_cpu PRIVATE products_blas.cpp)
  target_link_libraries(gpt2_cpu PRIVATE gpt2_cblas)
endif()

set(programs train_gpt2 test_gpt2)
if(NOT GPT2_CUDA)
  list(APPEND programs gpt2_cpp)
endif()
foreach(program IN LISTS programs)
  gpt2_add_program(${program} SOURCES mains/${program}.cpp LIBRARIES gpt2_cpu)
endforeach()
