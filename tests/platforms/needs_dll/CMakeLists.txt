# A program that needs outer.dll, which needs inner.dll. Only the first lies beside the program.
cmake_minimum_required(VERSION 3.24)
project(needs_dll LANGUAGES CXX)

set(INNER inner CACHE STRING "The name of the DLL that is out of reach")
file(CONFIGURE OUTPUT inner.cpp CONTENT "__declspec(dllexport) int inner() { return 0; }\n")
file(CONFIGURE OUTPUT outer.cpp CONTENT
  "int inner();\n__declspec(dllexport) int outer() { return inner(); }\n")
file(CONFIGURE OUTPUT main.cpp CONTENT "int outer();\nint main() { return outer(); }\n")

add_library(inner SHARED "${PROJECT_BINARY_DIR}/inner.cpp")
add_library(outer SHARED "${PROJECT_BINARY_DIR}/outer.cpp")
add_executable(program "${PROJECT_BINARY_DIR}/main.cpp")
set_target_properties(inner PROPERTIES
  PREFIX "" OUTPUT_NAME "${INNER}" RUNTIME_OUTPUT_DIRECTORY elsewhere)
set_target_properties(outer PROPERTIES PREFIX "")
target_link_libraries(outer PRIVATE inner)
target_link_libraries(program PRIVATE outer)

enable_testing()
add_test(NAME starts COMMAND program)
