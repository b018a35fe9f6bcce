include_guard(GLOBAL)

# buildtool_warnings(<target> <as_errors>)
#
# Turns on a strict set of warnings for the target's C++ sources. If <as_errors> is true, warnings
# are errors in all of its languages.
function(buildtool_warnings target as_errors)
  if(MSVC)
    set(flags /W4)
  else()
    set(flags -Wall -Wextra -Wpedantic -Wshadow)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
  if(as_errors)
    set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ON)
  endif()
endfunction()
