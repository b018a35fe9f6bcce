cmake_minimum_required(VERSION 3.24)
project(hello LANGUAGES CXX)

set(GREETING "hello" CACHE STRING "What the program prints")
file(CONFIGURE OUTPUT greeting.h CONTENT "#define GREETING R\"text(@GREETING@)text\"\n" @ONLY)

add_executable(hello hello.cpp)
target_include_directories(hello PRIVATE "${PROJECT_BINARY_DIR}")

find_package(OpenMP)
if(OpenMP_CXX_FOUND)
  target_link_libraries(hello PRIVATE OpenMP::OpenMP_CXX)
endif()

enable_testing()
add_test(NAME greets COMMAND hello)
install(TARGETS hello)
