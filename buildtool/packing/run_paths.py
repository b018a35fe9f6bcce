"""Lead a package's programs to the libraries that were packed with them.

CMake changes a program's run path when it installs it. Make does not, and a test program is not
installed at all. Those would go on loading from the build folder: the smoke test would pass here,
and the program fail on another machine.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from buildtool.binaries.model import Binary
from buildtool.binaries.read import linked_files
from buildtool.drivers.patchelf import patchelf
from buildtool.drivers.source_tree import is_library
from buildtool.host import system
from buildtool.host.loader import with_origin
from buildtool.packing.own_libraries import installed_files

# buildtool comes with patchelf only on Linux.
_CAN_PATCH = system.OS == "linux"


def _from(path: Path, folder: Path) -> str:
    return f"$ORIGIN/{Path(os.path.relpath(folder, path.parent)).as_posix()}"


class RunPaths:
    """This rewrites run paths in the package at `root`, which has the SDK's libraries in `packed`.

    `build` is the build folder, and `built` are the project's libraries, which may lie outside it.
    """

    def __init__(
        self,
        root: Path,
        packed: Path,
        sdk_dirs: Collection[Path],
        build: Path,
        built: Mapping[str, Path],
    ) -> None:
        self._root = root
        self._real_root = root.resolve()
        self._packed = packed
        self._sdk = {folder.resolve() for folder in sdk_dirs}
        self._build = build.resolve()
        self._beside_built = {library.parent for library in built.values()}
        self._libraries = [path for path in installed_files(root) if is_library(path.name)]
        self._own = {path.name: path.parent for path in self._libraries if path.name in built}

    def _is_of_build(self, folder: Path) -> bool:
        return _CAN_PATCH and (folder.is_relative_to(self._build) or folder in self._beside_built)

    def _in_package(self, path: Path, binary: Binary) -> Iterator[str]:
        """Yield a binary's new run paths. An SDK's folder stays only for what was not packed."""
        for entry in binary.run_paths:
            if not os.path.isabs(entry):
                yield entry
            elif (folder := Path(entry).resolve()) in self._sdk:
                yield _from(path, self._packed)
                left = (name for name in binary.needed if not (self._packed / name).exists())
                if any((folder / name).exists() for name in left):
                    yield entry
            elif self._is_of_build(folder):
                copies = (file for file in self._libraries if (folder / file.name).is_file())
                yield from (_from(path, file.parent) for file in copies)
            else:
                yield entry

    def _to_own_libraries(self, path: Path, binary: Binary, paths: list[str]) -> Iterator[str]:
        """Yield a run path for each installed library of the project that `paths` do not reach."""
        searched = [Path(folder) for folder in with_origin(paths, path) if os.path.isabs(folder)]
        inside = [folder for folder in searched if folder.is_relative_to(self._real_root)]
        for name in binary.needed if _CAN_PATCH else ():
            if name in self._own and not any((folder / name).is_file() for folder in inside):
                yield _from(path, self._own[name])

    def rewrite(self, env: Mapping[str, str]) -> None:
        """Have the ELF files find the libraries of the SDK and the project in the package."""
        for path, binary in linked_files(sorted(self._root.rglob("*"))):
            paths = list(self._in_package(path, binary))
            paths = list(dict.fromkeys([*paths, *self._to_own_libraries(path, binary, paths)]))
            if binary.format == "ELF" and set(paths) != set(binary.run_paths):
                mode, kind = path.stat().st_mode, ["--force-rpath"] * binary.inherits_run_paths
                change = [*kind, "--set-rpath", ":".join(paths)] if paths else ["--remove-rpath"]
                path.chmod(mode | 0o600)
                patchelf(env, *change, path)
                path.chmod(mode)
