"""Whether a compiler can use a library: found out by linking one real call with it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool import process


class Library(NamedTuple):
    header: str
    call: str
    flags: tuple[str, ...]


OPENMP = Library("omp.h", "omp_get_max_threads()", ("-fopenmp",))
OPENBLAS = Library("cblas.h", "cblas_sdot(0, 0, 1, 0, 1)", ("-lopenblas",))


def calling(libraries: Sequence[Library]) -> str:
    """A program that calls each library once."""
    includes = "".join(f"#include <{library.header}>\n" for library in libraries)
    calls = "".join(f"  (void){library.call};\n" for library in libraries)
    return f"{includes}int main() {{\n{calls}  return 0;\n}}\n"


def try_compile(
    command: process.Argv, name: str, source: str, flags: Sequence[str], env: Mapping[str, str]
) -> process.Outcome:
    """Compile and link `source`, saved as `name`, in a scratch folder. Nothing is run."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="buildtool-probe-") as folder:
        Path(folder, name).write_text(source, encoding="utf-8")
        return process.capture([*command, name, *flags], cwd=Path(folder), env=env, timeout=600)


def links(cxx: Path, library: Library, flags: Sequence[str], env: Mapping[str, str]) -> bool:
    """`flags` are those that every compile and link will get."""
    return try_compile([cxx], "probe.cpp", calling([library]), [*flags, *library.flags], env).ok
