"""The C++ compilers on this machine, each identified by asking it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from buildtool import process
from buildtool.errors import MissingError
from buildtool.host import system
from buildtool.host.tools import Version, version_text

# How a C++ compiler's name differs from that of the C compiler beside it.
_NAME_PAIRS = (("clang++", "clang"), ("g++", "gcc"), ("c++", "cc"), ("icpx", "icx"), ("cxx", "cc"))
_PLAIN_NAMES = ("g++", "c++", "clang++")
_VERSION_MACROS = {
    "clang": ("__clang_major__", "__clang_minor__", "__clang_patchlevel__"),
    "gcc": ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"),
}


class Compiler(NamedTuple):
    """A C++ compiler and its C twin, if it has one. Both are None for one yet to be fetched."""

    family: str
    version: Version
    cxx: Path | None
    cc: Path | None

    @property
    def pinned(self) -> bool:
        return self.cxx is None

    def __str__(self) -> str:
        return f"{self.family} {version_text(self.version)} ({self.cxx or 'pinned'})"


def _twin(path: Path, pairs: tuple[tuple[str, str], ...]) -> Path | None:
    for old, new in pairs:
        head, found, tail = path.name.rpartition(old)
        if found and (twin := path.with_name(head + new + tail)).is_file():
            return twin
    return None


def cxx_beside(compiler: Path) -> Path:
    """The C++ compiler that goes with a C compiler; anything else is returned as it is."""
    if "++" in compiler.name:
        return compiler
    return _twin(compiler, tuple((cc, cxx) for cxx, cc in _NAME_PAIRS)) or compiler


def identify(cxx: Path, env: Mapping[str, str]) -> Compiler:
    """Ask a compiler what it is: its name may be anything."""
    answer = process.capture([cxx, "-dM", "-E", "-x", "c++", os.devnull], env=env)
    macros = dict(re.findall(r"^#define (\w+) ([0-9]+)$", answer.output, re.MULTILINE))
    for family, names in _VERSION_MACROS.items():
        if answer.ok and all(name in macros for name in names):
            version = tuple(int(macros[name]) for name in names)
            return Compiler(family, version, cxx, _twin(cxx, _NAME_PAIRS))
    said = " ".join(answer.output.split())[:300] or "nothing"
    raise MissingError(f"{cxx} is not a working C++ compiler; it said: {said}")


def _candidates(env: Mapping[str, str]) -> Iterator[Path]:
    folders = system.search_path(env)
    for folder in folders:
        yield from (folder / (name + system.EXE) for name in _PLAIN_NAMES)
    numbered = [
        (int(match[1]), path)
        for folder in folders
        for path in sorted(folder.glob("*g++-*"))
        if (match := re.fullmatch(r"(?:clan)?g\+\+-([0-9]+)(?:\.exe)?", path.name))
    ]
    yield from (path for _, path in sorted(numbered, key=lambda item: -item[0]))


def find_compilers(env: Mapping[str, str]) -> Iterator[Compiler]:
    """The working compilers on the PATH: plain names in its order, then `g++-N`, newest first."""
    seen = set()
    for path in _candidates(env):
        real = os.path.realpath(path)
        # A folder of ccache's links holds no compilers, only stand-ins for later ones.
        if os.path.isfile(real) and real not in seen and Path(real).stem != "ccache":
            seen.add(real)
            try:
                yield identify(path, env)
            except MissingError:
                continue
