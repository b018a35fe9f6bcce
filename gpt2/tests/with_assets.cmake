# cmake -P with_assets.cmake -- <command>...
#
# Runs the command with each {NAME} in it replaced by that environment variable. If one is not set,
# prints the line that makes CTest report a skip.
cmake_minimum_required(VERSION 3.24)

set(command)
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE 4 ${last})
  set(argument "${CMAKE_ARGV${index}}")
  if(argument MATCHES "^{(GPT2_[A-Z_]+)}(.*)")
    if("$ENV{${CMAKE_MATCH_1}}" STREQUAL "")
      message("test skipped: ${CMAKE_MATCH_1} is not set; `buildtool test --suite` sets it")
      return()
    endif()
    set(argument "$ENV{${CMAKE_MATCH_1}}${CMAKE_MATCH_2}")
  endif()
  string(REPLACE ";" "\\;" argument "${argument}")
  list(APPEND command "${argument}")
endforeach()

execute_process(COMMAND ${command} RESULT_VARIABLE status)
if(status EQUAL 77)
  message("test skipped: no usable GPU")
elseif(NOT status EQUAL 0)
  message(FATAL_ERROR "The program ended with: ${status}")
endif()
