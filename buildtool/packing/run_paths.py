"""Lead a package's programs to the libraries that were packed with them.

CMake changes a program's run path when it installs it. Make does not, so its programs would go on
loading from the build folder, and take whatever a later build puts there.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from buildtool.binaries.model import Binary
from buildtool.binaries.read import DamagedError, read_binary
from buildtool.drivers.patchelf import patchelf


def _in_package(path: Path, binary: Binary, packed: Path, sdk: Collection[Path]) -> Iterator[str]:
    """Yield a binary's new run paths. An SDK's folder stays only for what was not packed."""
    for entry in binary.run_paths:
        if not os.path.isabs(entry) or (folder := Path(entry).resolve()) not in sdk:
            yield entry
            continue
        yield f"$ORIGIN/{Path(os.path.relpath(packed, path.parent)).as_posix()}"
        if any((folder / n).exists() and not (packed / n).exists() for n in binary.needed):
            yield entry


def lead_into_package(
    root: Path, packed: Path, sdk_dirs: Collection[Path], env: Mapping[str, str]
) -> None:
    """Have the ELF files under `root` look in `packed` where they looked in `sdk_dirs`."""
    sdk = {folder.resolve() for folder in sdk_dirs}
    for path in sorted(root.rglob("*")) if sdk else ():
        binary = None
        with suppress(DamagedError):
            if path.is_file() and not path.is_symlink():
                binary = read_binary(path, with_gpu_code=False)
        if binary is None or binary.format != "ELF":
            continue
        paths = tuple(dict.fromkeys(_in_package(path, binary, packed, sdk)))
        if set(paths) != set(binary.run_paths):
            mode, kind = path.stat().st_mode, ["--force-rpath"] * binary.inherits_run_paths
            path.chmod(mode | 0o600)
            patchelf(env, *kind, "--set-rpath", ":".join(paths), path)
            path.chmod(mode)
