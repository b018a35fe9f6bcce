"""Tell from its files that a test's program cannot use a GPU. Any doubt says that it can."""

from __future__ import annotations

import re
from pathlib import Path

from buildtool.binaries.read import DamagedError, read_binary

_LARGEST_SEARCHED = 1 << 28
_OF_THE_LANGUAGE = re.compile(
    r"(?:ld-linux.*|lib(?:c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+|c\+\+abi|gomp|omp))\.so.*"
    r"|(?i:(?:api-ms-.*|kernel32|msvc[pr].*|vcruntime.*|vcomp.*|ucrtbase)\.dll)"
)
# CUDA's static runtime names the driver. The others start or load code that is not seen here.
_DOUBT = re.compile(
    rb"libcuda\.so|nvcuda\.dll|\0(?:dlopen|system|popen|exec[lv]p?e?|posix_spawnp?)\0"
    rb"|CreateProcess|LoadLibrary"
)


def may_use_gpu(program: Path) -> bool:
    try:
        binary = read_binary(program, with_gpu_code=False)
        if binary is None or not all(map(_OF_THE_LANGUAGE.fullmatch, binary.needed)):
            return True
        is_large = program.stat().st_size > _LARGEST_SEARCHED
        return is_large or _DOUBT.search(program.read_bytes()) is not None
    except (OSError, DamagedError):
        return True
