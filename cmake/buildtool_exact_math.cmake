include_guard(GLOBAL)

# buildtool_exact_math(<target>)
#
# Makes the target's C++ floating-point code round exactly as written, so that every compiler gives
# the same bits: no reordering, and no multiply and add fused behind the author's back.
function(buildtool_exact_math target)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
    set(flags /fp:precise)
  elseif(MSVC)
    set(flags /clang:-fno-fast-math /clang:-ffp-contract=off)
  else()
    set(flags -fno-fast-math -ffp-contract=off)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()
