"""Tell from its files that a test's program cannot use a GPU. Any doubt says that it can."""

from __future__ import annotations

import re
from pathlib import Path

from buildtool.binaries.read import DamagedError, read_binary
from buildtool.host.loader import Loader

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


def _raises_doubt(file: Path) -> bool:
    return file.stat().st_size > _LARGEST_SEARCHED or _DOUBT.search(file.read_bytes()) is not None


def may_use_gpu(program: Path) -> bool:
    """Look at a program, and at each library that it loads other than its language's."""
    try:
        binary = read_binary(program, with_gpu_code=False)
        if binary is None:
            return True
        if all(map(_OF_THE_LANGUAGE.fullmatch, binary.needed)):
            return _raises_doubt(program)
        if binary.format != "ELF" or (loading := Loader({}).load(program, binary)).missing:
            return True
        others = (path for path in loading.found if not _OF_THE_LANGUAGE.fullmatch(path.name))
        return any(map(_raises_doubt, (program, *others)))
    except (OSError, DamagedError):
        return True
