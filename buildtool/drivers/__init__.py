"""Commands and files for the tools that do the work: CMake and CTest."""
