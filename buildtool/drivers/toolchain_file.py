"""Write a toolchain as a CMake toolchain file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from buildtool.sdk.model import Sdk
from buildtool.toolchain.provide import Toolchain

# How many folders deep in a build a program may lie and still find the SDK by itself.
_RUN_PATH_DEPTH = 4


def quoted(value: str | Path) -> str:
    """One CMake argument that means exactly this text."""
    text = value.as_posix() if isinstance(value, Path) else value
    return '"' + re.sub(r'([\\"$;])', r"\\\1", text) + '"'


def _set(name: str, *values: str | Path) -> str:
    return f"set({name} {' '.join(map(quoted, values))})"


def _options(command: str, condition: str, flags: Iterable[str]) -> Iterator[str]:
    """Options, unlike CMAKE_<LANG>_FLAGS, survive a project or a user that sets its own flags."""
    for flag in flags:
        yield f'{command}("$<{condition}:{quoted(flag.replace(">", "$<ANGLE-R>"))[1:-1]}>")'


def _compilers(toolchain: Toolchain) -> Iterator[str]:
    if toolchain.cc:
        yield _set("CMAKE_C_COMPILER", toolchain.cc)
    yield _set("CMAKE_CXX_COMPILER", toolchain.cxx)
    if gcc := toolchain.sdk and toolchain.sdk.gcc:
        yield f'set(CMAKE_AR {quoted(gcc.ar)} CACHE FILEPATH "")'
        yield f'set(CMAKE_RANLIB {quoted(gcc.ranlib)} CACHE FILEPATH "")'
    if toolchain.launcher:
        for language in ("C", "CXX", "CUDA"):
            yield _set(f"CMAKE_{language}_COMPILER_LAUNCHER", *toolchain.launcher)
    yield from _options("add_compile_options", "$<COMPILE_LANGUAGE:C,CXX>", toolchain.compile_flags)
    yield from _options("add_link_options", "HOST_LINK", toolchain.link_flags)
    if not toolchain.plan.openmp:
        yield _set("CMAKE_DISABLE_FIND_PACKAGE_OpenMP", "ON")


def _cuda(toolchain: Toolchain, sdk: Sdk, nvcc: Path) -> Iterator[str]:
    yield _set("CMAKE_CUDA_COMPILER", nvcc)
    yield _set("CMAKE_CUDA_HOST_COMPILER", toolchain.cxx)
    yield _set("CUDAToolkit_ROOT", sdk.root)
    names = ";".join(toolchain.plan.architectures)
    yield f'set(CMAKE_CUDA_ARCHITECTURES "{names}" CACHE STRING "GPU architectures")'
    for_host = [f"-Xcompiler={flag}" for flag in toolchain.compile_flags if flag.startswith("-f")]
    yield from _options("add_compile_options", "$<COMPILE_LANGUAGE:CUDA>", for_host)


def _run_paths(sdk: Sdk, build_dir: Path) -> Iterator[str]:
    for folder in sdk.runtime_dirs:
        if folder.is_relative_to(build_dir):
            inside = folder.relative_to(build_dir).as_posix()
            yield from (f"$ORIGIN/{'../' * depth}{inside}" for depth in range(_RUN_PATH_DEPTH))
        else:
            yield str(folder)


def _sdk(sdk: Sdk, build_dir: Path) -> Iterator[str]:
    yield f"list(PREPEND CMAKE_PREFIX_PATH {quoted(sdk.root)})"
    yield f"list(APPEND CMAKE_BUILD_RPATH {' '.join(map(quoted, _run_paths(sdk, build_dir)))})"
    # CMake keeps implicit folders off the run path, where a stub would hide the real library.
    stubs = dict.fromkeys([*sdk.link_dirs, *(folder.resolve() for folder in sdk.link_dirs)])
    yield f"list(APPEND CMAKE_PLATFORM_IMPLICIT_LINK_DIRECTORIES {' '.join(map(quoted, stubs))})"


def toolchain_text(toolchain: Toolchain, build_dir: Path) -> str:
    lines = [
        "# Written by buildtool. Change the settings, not this file.",
        "include_guard(GLOBAL)",
        *_compilers(toolchain),
        # An installed program finds the libraries beside it, wherever the prefix is moved.
        'set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib" CACHE STRING "Run path of installed programs")',
    ]
    if sdk := toolchain.sdk:
        lines += _sdk(sdk, build_dir)
        if sdk.nvcc:
            lines += _cuda(toolchain, sdk, sdk.nvcc)
    return "\n".join(lines) + "\n"
