cmake_minimum_required(VERSION 3.24)
project(vswhere LANGUAGES CXX)
add_executable(vswhere vswhere.cpp)
target_compile_features(vswhere PRIVATE cxx_std_17)
