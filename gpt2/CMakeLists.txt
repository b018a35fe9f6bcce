include(buildtool_exact_math)
include(buildtool_warnings)

# gpt2_target_defaults(<target>): the language level, include path and warnings of every target.
function(gpt2_target_defaults target)
  target_compile_features(${target} PUBLIC cxx_std_17)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}")
  if(MSVC)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:/utf-8;/permissive->")
  endif()
  if(WIN32)
    target_compile_definitions(${target} PRIVATE NOMINMAX= _CRT_SECURE_NO_WARNINGS)
  endif()
  buildtool_exact_math(${target})
  buildtool_warnings(${target} ${GPT2_WERROR})
endfunction()

# gpt2_add_program(<name> [TEST_DRIVER] SOURCES <file>... LIBRARIES <target>...)
#
# A program in bin/, linked to gpt2_core. It is installed, unless it only drives tests.
function(gpt2_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg TEST_DRIVER "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  gpt2_target_defaults(${name})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} gpt2_core)
  # The generator expression keeps multi-config generators from adding a folder of their own.
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/bin>")
  if(NOT arg_TEST_DRIVER)
    install(TARGETS ${name} RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
  endif()
endfunction()

# gpt2_add_test(<name> LABELS <label>... COMMAND <target> <argument>...)
#
# A test that runs in an empty folder of its own. Exit status 77 reports it as skipped.
function(gpt2_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LABELS;COMMAND")
  set(folder "${PROJECT_BINARY_DIR}/test-runs/${name}")
  file(MAKE_DIRECTORY "${folder}")
  add_test(NAME ${name} COMMAND ${arg_COMMAND} WORKING_DIRECTORY "${folder}")
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" SKIP_RETURN_CODE 77)
endfunction()

# A tiny model with its PyTorch reference, for the smoke suite.
set(GPT2_TINY_DIR "${CMAKE_CURRENT_SOURCE_DIR}/tests/tiny")

if(GPT2_CUDA)
  # Defines the CUDA programs, and a gpt2_cpp that offers both back ends.
  add_subdirectory(cuda)
endif()
