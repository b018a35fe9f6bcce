include_guard(GLOBAL)

# buildtool_x86_sources(<avx2|avx512> <source>...)
#
# Compiles the sources for one x86-64 instruction set, for a program that chooses among them at run
# time. On other processors they get no flags, and must be empty there.
function(buildtool_x86_sources isa)
  if(MSVC)
    string(TOUPPER "${isa}" name)
    set(flags "/arch:${name}")
    set(processor "${CMAKE_CXX_COMPILER_ARCHITECTURE_ID}")
  else()
    set(flags -mavx2 -mfma)
    if(isa STREQUAL "avx512")
      list(APPEND flags -mavx512f)
    endif()
    set(processor "${CMAKE_SYSTEM_PROCESSOR}")
  endif()

  if(APPLE AND CMAKE_OSX_ARCHITECTURES)
    # One command may compile for several processors.
    list(TRANSFORM flags PREPEND "-Xarch_x86_64;")
    list(APPEND flags -Wno-unused-command-line-argument)
  elseif(NOT processor MATCHES "^(x86_64|AMD64|amd64|x64)$")
    return()
  endif()

  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # gcc spills wide registers with aligned moves, to a stack that Windows aligns to 16 bytes only.
    list(APPEND flags "-Wa,-muse-unaligned-vector-move")
  endif()
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS ${flags})
  set_property(SOURCE ${ARGN} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
