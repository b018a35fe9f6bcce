include_guard(GLOBAL)

# buildtool_choice(<variable> <help> <default> <other>...)
#
# Declares a cache variable that takes one of the listed values, and stops on any other.
function(buildtool_choice variable help default)
  set(choices ${default} ${ARGN})
  list(JOIN choices ", " listed)
  set(${variable} "${default}" CACHE STRING "${help}: ${listed}")
  set_property(CACHE ${variable} PROPERTY STRINGS ${choices})
  if(NOT "${${variable}}" IN_LIST choices)
    message(FATAL_ERROR "${variable} is '${${variable}}'. Choose one of: ${listed}.")
  endif()
endfunction()
