"""Follow the shared libraries that a project builds itself into its package.

A smoke test starts only some programs, and none where nothing can run. These checks read the files
instead, so they cover everything that is installed, for every target.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from buildtool.binaries.read import linked_files, needed_libraries
from buildtool.drivers.packed_tests import LIBRARIES_OF_TESTS
from buildtool.host.loader import Loader
from buildtool.record.stamp import Stamp

NOT_INSTALLED = "which the project builds but does not install"


class Fault(NamedTuple):
    """This is a reason why an installed file may not load where the package is unpacked."""

    cause: str
    cure: str
    is_certain: bool  # false if the other machine, or a script in the package, can make up for it


def key_of(name: str) -> str:
    """Return a library's name without its folder, and a DLL's in lower case."""
    name = name.rpartition("/")[2]
    return name.lower() if name.lower().endswith(".dll") else name


def built_libraries(stamp: Stamp) -> dict[str, Path]:
    """Return the build's shared libraries, by the `key_of` each name that programs may ask for."""
    made = (Path(each.artifact) for each in stamp.targets.values() if each.artifact)
    return {
        key_of(name): path
        for path, binary in linked_files(path.resolve() for path in made)
        for name in (path.name, binary.own_name)
        if name and binary.kind == "library"
    }


def installed_files(root: Path) -> dict[Path, str]:
    """Return the `key_of` each file in a package, other than the files of its tests."""
    paths = (path for path in sorted(root.rglob("*")) if not path.is_relative_to(root / "tests"))
    return {path: key_of(path.name) for path in paths if path.is_file()}


def pack_libraries_of_tests(root: Path, built: Mapping[str, Path]) -> None:
    """Copy in the libraries that only test programs load, which a project has no cause to install.

    One that an installed file needs is left out, so that it cannot hide a fault of the package.
    """
    installed = installed_files(root)
    seen = {*installed.values(), *(key_of(n) for path in installed for n in needed_libraries(path))}
    tests = linked_files(sorted(root.glob("tests/**/*")))
    waiting = [name for _, binary in tests for name in binary.needed]
    for name in waiting:
        if (key := key_of(name)) in built and key not in seen:
            seen.add(key)
            (root / LIBRARIES_OF_TESTS).mkdir(exist_ok=True)
            shutil.copy(built[key], root / LIBRARIES_OF_TESTS / name.rpartition("/")[2])
            waiting += needed_libraries(built[key])


def overlooked(root: Path, held: Path) -> tuple[str, str]:
    """Return the cause and cure for a program that does not find a library in its own package."""
    folder = held.parent.relative_to(root).as_posix()
    cure = f"add $ORIGIN/../{folder} to its run path"
    if held.suffix == ".dylib":
        cure = cure.replace("$ORIGIN", "@loader_path") + ", and load the library from @rpath"
    elif held.suffix.lower() == ".dll":
        cure = "install the DLL beside the program"
    return f"does not look in {folder}/, where the package has {held.name}", cure


def _is_path_in_build(name: str, library: Path) -> bool:
    """The loader follows a name with a slash as it stands, unless it starts with @ or $ORIGIN."""
    if "/" not in name or name[0] in "@$":
        return False
    return not os.path.isabs(name) or Path(name).resolve() == library


def loading_faults(root: Path, built: Mapping[str, Path]) -> Iterator[Fault]:
    """Yield each way in which an installed file lacks a library of the project or the package."""
    installed, loader = installed_files(root), Loader({})
    held = {key: path for path, key in installed.items()}
    for path, binary in linked_files(installed):
        user, missing = path.relative_to(root).as_posix(), loader.load(path, binary).missing
        for name in (name for name in binary.needed if key_of(name) in built):
            if _is_path_in_build(name, built[key_of(name)]):
                cure = "give the library a SONAME, or on macOS an install name under @rpath"
                yield Fault(f"{user} loads {name} by its path in the build", cure, True)
            elif key_of(name) not in held:
                cause = f"{user} needs {name}, {NOT_INSTALLED}"
                yield Fault(cause, "install it too", name in missing)
        # A library may rely on the run path of the program that loads it.
        for name in missing if binary.kind == "program" else ():
            if key_of(name) in held:
                cause, cure = overlooked(root, held[key_of(name)])
                yield Fault(f"{user} {cause}", cure, False)
