"""Find the libraries of a program as this machine's loader would, without starting anything."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from buildtool.binaries import mach_o
from buildtool.binaries.model import Binary
from buildtool.binaries.read import DamagedError, read_binary
from buildtool.host import dlls, system

_CACHE = Path("/etc/ld.so.cache")
_DEFAULT_FOLDERS = ("/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib")


class Loading(NamedTuple):
    """This is what would happen as a program's libraries are loaded."""

    found: list[Path]
    missing: list[str]
    too_old: list[tuple[Path, str]]  # a library, and a version of its symbols that it lacks


def with_origin(folders: Sequence[str], file: Path) -> list[str]:
    """Replace $ORIGIN in the run paths of an ELF file."""
    origin = os.path.dirname(os.path.realpath(file))
    return [re.sub(r"\$(ORIGIN\b|\{ORIGIN\})", lambda _: origin, folder) for folder in folders]


def _with_anchors(text: str, file: Path, program: Path) -> str:
    """Replace the word with which a path in a Mach-O file may start."""
    anchor, slash, rest = text.partition("/")
    owner = {"@loader_path": file, "@executable_path": program}.get(anchor)
    return os.path.dirname(os.path.realpath(owner)) + slash + rest if owner else text


class Loader:
    """This stands for the system's loader in one environment. It reads each library once."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._read: dict[str, Binary | None] = {}

    @cached_property
    def _cached(self) -> dict[str, list[str]]:
        """The paths that ldconfig has listed, by the name of the library."""
        found: dict[str, list[str]] = {}
        with suppress(OSError):
            for path in map(os.fsdecode, re.findall(rb"/[^\0]+", _CACHE.read_bytes())):
                found.setdefault(os.path.basename(path), []).append(path)
        return found

    def _library_at(self, path: str) -> Binary | None:
        if path not in self._read:
            self._read[path] = None
            with suppress(OSError, DamagedError):
                if os.path.isfile(path):
                    self._read[path] = read_binary(Path(path), with_gpu_code=False)
        return self._read[path]

    def _places(self, name: str, file: Path, user: Binary, inherited: list[str]) -> Iterator[str]:
        """List the paths that glibc tries, in its order."""
        if "/" in name:
            yield from with_origin([name], file)
            return
        variable = self._env.get("LD_LIBRARY_PATH", "")
        folders = re.split("[:;]", variable) if variable else []
        if user.inherits_run_paths:
            folders = [*inherited, *folders]
        else:
            folders += with_origin(user.run_paths, file)
        yield from (os.path.join(folder, name) for folder in folders)
        yield from self._cached.get(name, ())
        multiarch = f"/usr/lib/{system.architecture()}-linux-gnu"
        yield from (os.path.join(folder, name) for folder in (multiarch, *_DEFAULT_FOLDERS))

    def _load_elf(self, path: Path, binary: Binary) -> Loading:
        result = Loading([], [], [])
        loaded: dict[str, tuple[Path, Binary] | None] = {}
        waiting: list[tuple[Path, Binary, list[str]]] = [(path, binary, [])]
        for file, user, inherited in waiting:
            if user.inherits_run_paths:
                inherited = [*with_origin(user.run_paths, file), *inherited]
            for name in (name for name in user.needed if name not in loaded):
                loaded[name] = None
                for place in self._places(name, file, user, inherited):
                    library = self._library_at(place)
                    if library and library.is_linked and library.platform == binary.platform:
                        loaded[name] = (Path(place), library)
                        waiting.append((Path(place), library, inherited))
                        result.found.append(Path(place))
                        break
                else:
                    result.missing.append(name)
            for name, versions in user.versions.items():
                # The loader accepts a library that has no versions at all.
                if (found := loaded.get(name)) and (defined := found[1].defined_versions):
                    result.too_old.extend((found[0], v) for v in versions if v not in defined)
        return result

    def _load_mach_o(self, path: Path, binary: Binary) -> Loading:
        """A Mach-O file names each library by a path, which may start at any run path so far."""
        result, seen = Loading([], [], []), set[str]()
        overriding = list(filter(None, self._env.get("DYLD_LIBRARY_PATH", "").split(":")))
        waiting: list[tuple[Path, Binary, list[str]]] = [(path, binary, [])]
        for file, user, inherited in waiting:
            run_paths = [*(_with_anchors(each, file, path) for each in user.run_paths), *inherited]
            for name in (n for n in user.needed if n not in seen and not mach_o.is_of_macos(n)):
                seen.add(name)
                places = [os.path.join(folder, os.path.basename(name)) for folder in overriding]
                if name.startswith("@rpath/"):
                    places += [folder + name.removeprefix("@rpath") for folder in run_paths]
                for place in (*places, _with_anchors(name, file, path)):
                    if library := self._library_at(place):
                        waiting.append((Path(place), library, run_paths))
                        result.found.append(Path(place))
                        break
                else:
                    result.missing.append(name)
        return result

    def load(self, path: Path, binary: Binary) -> Loading:
        """Follow the needs of a program or library for this machine's system, and theirs."""
        if binary.format == "ELF":
            return self._load_elf(path, binary)
        if binary.format == mach_o.FORMAT:
            return self._load_mach_o(path, binary)
        beside = [file for name in binary.needed if (file := path.parent / name).is_file()]
        return Loading(beside, dlls.missing(path, self._env), [])
