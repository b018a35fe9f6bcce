"""Build and smoke-test C++ and CUDA projects. The Python API is `buildtool.workflows`."""

__version__ = "0.1.0"
