# What `buildtool doctor` builds and runs: a program, OpenMP threads and a GPU kernel.
cmake_minimum_required(VERSION 3.24)
project(sample LANGUAGES CXX)
enable_testing()

function(add_check name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_check(program program.cpp)

if(OPENMP)
  find_package(OpenMP REQUIRED)
  add_check(openmp openmp.cpp OpenMP::OpenMP_CXX)
endif()

if(CUDA)
  enable_language(CUDA)
  add_check(kernel kernel.cu)
endif()
