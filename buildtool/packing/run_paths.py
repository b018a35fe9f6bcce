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
from buildtool.drivers.patchelf import patchelf
from buildtool.drivers.source_tree import is_library
from buildtool.host import system
from buildtool.packing.own_libraries import installed_files, linked_files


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
        built: Collection[Path],
    ) -> None:
        self._root = root
        self._packed = packed
        self._sdk = {folder.resolve() for folder in sdk_dirs}
        self._build = build.resolve()
        self._beside_built = {library.parent for library in built}
        self._libraries = [path for path in installed_files(root) if is_library(path.name)]

    def _is_of_build(self, folder: Path) -> bool:
        # buildtool comes with patchelf only on Linux.
        is_inside = folder.is_relative_to(self._build) or folder in self._beside_built
        return is_inside and system.OS == "linux"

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

    def rewrite(self, env: Mapping[str, str]) -> None:
        """Have the ELF files look in the package where they looked in the SDK or the build."""
        for path, binary in linked_files(sorted(self._root.rglob("*"))):
            paths = tuple(dict.fromkeys(self._in_package(path, binary)))
            if binary.format == "ELF" and set(paths) != set(binary.run_paths):
                mode, kind = path.stat().st_mode, ["--force-rpath"] * binary.inherits_run_paths
                change = [*kind, "--set-rpath", ":".join(paths)] if paths else ["--remove-rpath"]
                path.chmod(mode | 0o600)
                patchelf(env, *change, path)
                path.chmod(mode)
