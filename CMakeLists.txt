cmake_minimum_required(VERSION 3.24...4.0)
project(gpt2 VERSION 0.1.0 LANGUAGES CXX)

option(GPT2_OPENMP "Run the CPU back end on several threads; OpenMP is then required" ON)
option(GPT2_CUDA "Build the CUDA back end and its programs" OFF)
option(GPT2_CUDNN "Use cuDNN's attention in the CUDA back end" OFF)
option(GPT2_MPI "Let the trainers run as several ranks; MPI is then required" OFF)
option(GPT2_NCCL "Sum the gradients of GPUs through NCCL" OFF)
option(GPT2_WERROR "Treat compiler warnings as errors" OFF)
option(GPT2_UNITY "Compile each folder as one unit, which makes a cold build faster" ON)
option(GPT2_FUZZ "Build the libFuzzer driver for the file parsers (needs clang)" OFF)
option(BUILD_TESTING "Build the test drivers and register the CTest suites" ON)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(GNUInstallDirs)
include(buildtool_choice)

buildtool_choice(GPT2_BLAS "Who computes the CPU's matrix products" none openblas accelerate)
buildtool_choice(GPT2_PRECISION "Storage type of the CUDA programs" bf16 fp16 fp32)

foreach(library GPT2_CUDNN GPT2_NCCL)
  if(${library} AND NOT GPT2_CUDA)
    message(FATAL_ERROR "${library} needs GPT2_CUDA. Turn GPT2_CUDA on, or ${library} off.")
  endif()
endforeach()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()

if(BUILD_TESTING)
  enable_testing()
endif()

add_subdirectory(gpt2)
