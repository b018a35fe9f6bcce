"""NVIDIA's libraries as a built program needs them elsewhere: by the wheels that hold them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from buildtool.binaries.read import DamagedError, needed_libraries, read_binary
from buildtool.host import system
from buildtool.host.toolkits import find_toolkits
from buildtool.host.wheels import installed_wheels
from buildtool.sdk import catalog
from buildtool.sdk.model import Needs, PlannedPart
from buildtool.sdk.pins import Pin
from buildtool.sdk.resolve import resolve
from buildtool.sdk.store import SdkStore

_CUDART = r"(lib)?cudart(64_[0-9]+\.dll|\.so.*)"


class RuntimeWheel(NamedTuple):
    """A runtime wheel is one of NVIDIA's wheels, with libraries that built programs load."""

    part: str
    requirement: str
    folder: str  # holds its lib or bin folder, and starts at site-packages

    @property
    def any_of_its_major(self) -> str:
        """A requirement that every PyTorch of the same major CUDA release meets with its pins."""
        name, _, version = self.requirement.partition("==")
        major = int(version.partition(".")[0])
        return f"{name}>={major},<{major + 1}"


def part_of(library: str) -> str:
    """The CUDA part that has a library of this file name, or nothing."""
    if re.fullmatch(_CUDART, library):
        return "cudart"
    parts = catalog.parts().values()
    return next((p.name for p in parts if p.cuda and p.owns(f"runtime/{library}")), "")


def parts_loaded_by(libraries: Iterable[str]) -> set[str]:
    """The parts that have these libraries, and those that they load in turn."""
    found = {name for name in map(part_of, libraries) if name}
    while more := {need for name in found for need in catalog.parts()[name].needs} - found:
        found |= more
    return {name for name in found if not catalog.parts()[name].in_driver}


def _wheel(part: PlannedPart, major: str) -> RuntimeWheel:
    package = part.packages[0]
    name = package.name if package.is_wheel else f"nvidia-cuda-runtime-cu{major}"
    # From CUDA 13, the toolkit's wheels have no suffix and share one folder.
    own = re.fullmatch(r"nvidia-(.+)-cu[0-9]+", name)
    folder = own[1].replace("-", "_") if own else f"cu{major}"
    return RuntimeWheel(part.name, f"{name}=={package.version}", f"nvidia/{folder}")


def runtime_wheels(
    parts: Collection[str],
    platform: str,
    release: str,
    root: Path,
    env: Mapping[str, str],
    own: tuple[Pin, ...],
) -> list[RuntimeWheel]:
    """The pinned wheel of each of these parts that has libraries.

    `root` has the lock, and `own` are the project's parts, which replace ours of the same name.
    """
    known = catalog.parts()
    wanted = [n for n in parts if n == "cudart" or (known[n].stubs and not known[n].in_driver)]
    major = release.partition(".")[0]
    fetchable = [each.version for each in catalog.releases(platform)]
    if release not in fetchable:
        release = next((each for each in fetchable if each.startswith(f"{major}.")), "")
    if not wanted or not release:
        return []
    plan = resolve(Needs(platform, tuple(wanted), release, "fetch", True, root, own=own), env)
    # CUDA 12's runtime is fetched from conda-forge, but has a wheel too.
    published = (
        p for p in plan.parts if p.name == "cudart" or any(k.is_wheel for k in p.packages[:1])
    )
    return [_wheel(part, major) for part in published if part.name in wanted]


def _is_for_this_machine(path: Path) -> bool:
    """The store also has the libraries of cross builds, under the same names."""
    with suppress(OSError, DamagedError):
        binary = read_binary(path, with_gpu_code=False)
        return binary is not None and binary.platform == system.platform()
    return False


def _in_store(
    libraries: Iterable[str], requirements: Collection[str], env: Mapping[str, str]
) -> list[Path]:
    """Find the stored packages with these libraries, and with those that they load in turn.

    The required version comes first, and then the one that was stored last.
    """
    store = SdkStore.of(env)
    required = tuple(f"{each.replace('==', '/')}@".lower() for each in requirements)
    times = store.stored_at()
    references = sorted(times, key=lambda name: (not name.startswith(required), -times[name]))
    folders = [folder / "runtime" for folder in filter(None, map(store.find, references))]
    files = [path for folder in folders for path in sorted(folder.glob("*"))]
    waiting, found = list(libraries), dict[Path, None]()
    for name in waiting:
        same = (path for path in files if path.name == name)
        if path := next(filter(_is_for_this_machine, same), None):
            # A library may open the others of its part by name, as cuDNN does.
            beside = filter(Path.is_file, path.parent.iterdir())
            needed = (n for file in beside for n in needed_libraries(file))
            waiting += {n: None for n in needed if n not in waiting and part_of(n)}
            found[path.parent] = None
    return list(found)


def folders_holding(
    libraries: Collection[str], requirements: Collection[str], env: Mapping[str, str]
) -> dict[Path, str]:
    """Where this machine has these libraries: in Python's wheels, a toolkit, or else the store.

    Each folder comes with the words for its kind. `requirements` are the wheels that have them.
    """
    parts = parts_loaded_by(libraries)
    in_wheels = (
        wheel.site / file
        for name, wheel in installed_wheels().items()
        if name.startswith("nvidia-")
        for file in wheel.files()
        if re.search(r"\.(dll|so[.0-9]*)$", file)
    )
    folders = {path.parent: "Python's wheels" for path in in_wheels if part_of(path.name) in parts}

    def lacking(places: Collection[Path]) -> list[str]:
        return [name for name in libraries if not any((f / name).exists() for f in places)]

    names = lacking(folders)
    for toolkit in find_toolkits(env) if names else ():
        for folder in toolkit.library_dirs:
            folders |= {folder: "a toolkit"} if any((folder / n).exists() for n in names) else {}
    users = map(Path, filter(None, env.get(system.LIBRARY_PATH_VARIABLE, "").split(os.pathsep)))
    if names := lacking([*folders, *users]):
        folders |= dict.fromkeys(_in_store(names, requirements, env), "the store")
    return folders
