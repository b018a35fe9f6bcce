"""Lead a wheel's binaries to their libraries by relative paths, wherever it is installed."""

from __future__ import annotations

import filecmp
import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool.binaries.model import Binary
from buildtool.binaries.read import read_binary
from buildtool.drivers.patchelf import patchelf
from buildtool.files import sha256_of, write_atomic
from buildtool.host import system
from buildtool.record.layout import STATE_NAME
from buildtool.sdk.runtime import RuntimeWheel, part_of, parts_loaded_by
from buildtool.wheels.unpacked import UnpackedWheel

DRIVER = re.compile(r"(?i)libcuda\.so.*|libnvidia-ml\.so.*|nvcuda\.dll|nvml\.dll")
# The pinned gcc has these too, but only the system's own can serve a whole process.
_OF_THE_SYSTEM = re.compile(r"lib(gcc_s|stdc\+\+)\.so.*")
_FINDS_DLLS = '''"""Written by buildtool: tell Windows where this package's DLLs are."""

import os

for _name in {folders!a}:
    _folder = os.path.normpath(os.path.join(os.path.dirname(__file__), _name))
    if os.path.isdir(_folder):
        os.add_dll_directory(_folder)
        # A library that is opened through ctypes may look only on PATH.
        if _folder not in os.environ.get("PATH", "").split(os.pathsep):
            os.environ["PATH"] = os.environ.get("PATH", "") + os.pathsep + _folder
'''


class Libraries(NamedTuple):
    """These are the places from which a wheel's binaries may take their libraries."""

    nvidia: Sequence[RuntimeWheel]
    always: Sequence[str]  # the parts that the user named, which may be opened at run time
    torch: Path | None  # PyTorch's own folder of libraries
    sdk: Sequence[Path]  # what is needed from here, NVIDIA's aside, is copied into the wheel
    sites: Sequence[Path]  # the folders of the Python packages that the build saw
    fleeting: Sequence[Path]  # folders that no run path may lead into
    keeps_others: bool  # whether a run path may name another folder of this machine
    toolkit: Sequence[Path] = ()  # an installed toolkit that serves in place of NVIDIA's wheels

    def in_torch(self, name: str) -> bool:
        return self.torch is not None and (self.torch / name).is_file()

    def wheels_for(self, needed: Sequence[str]) -> list[RuntimeWheel]:
        """Return NVIDIA's wheels that hold these libraries, and those that they load in turn."""
        parts = parts_loaded_by(name for name in needed if not self.in_torch(name))
        return [wheel for wheel in self.nvidia if wheel.part in {*parts, *self.always}]


def drop_link_stubs(wheel: UnpackedWheel, link_dirs: Sequence[Path]) -> None:
    """A package may copy the libraries that it linked into its wheel, but those were stubs."""
    for path in wheel.files():
        if part_of(path.name) or DRIVER.fullmatch(path.name):
            linked = (each for folder in link_dirs for each in folder.glob(f"{path.name[:6]}*"))
            if any(each.is_file() and filecmp.cmp(each, path, shallow=False) for each in linked):
                path.unlink()


def _bundle(
    wheel: UnpackedWheel, binaries: dict[Path, Binary], libraries: Libraries
) -> dict[str, str]:
    """Copy in what is needed from the SDK, such as libgomp. Return the new name of each.

    On Linux a copy gets a name of its own, or it would serve every other package in the process.
    """
    folder = wheel.root / f"{wheel.info.name.partition('-')[0]}.libs"
    renamed: dict[str, str] = {}
    present = {path.name for path in binaries}
    waiting = [name for binary in binaries.values() for name in binary.needed]
    for name in waiting:
        is_elsewhere = part_of(name) or DRIVER.fullmatch(name) or _OF_THE_SYSTEM.fullmatch(name)
        if name in {*renamed, *present} or is_elsewhere or libraries.in_torch(name):
            continue
        source = next(filter(Path.is_file, (each / name for each in libraries.sdk)), None)
        if source and (binary := read_binary(source)):
            renamed[name] = name.replace(".so", f"-{sha256_of(source)[:8]}.so", 1)
            folder.mkdir(exist_ok=True)
            binaries[Path(shutil.copyfile(source, folder / renamed[name]))] = binary
            waiting += binary.needed
    return renamed


def _own_run_paths(binary: Binary, here: str, libraries: Libraries) -> Iterator[str]:
    """Yield those of a binary's run paths that will still be right after an installation."""
    for entry in binary.run_paths:
        folder = Path(os.path.realpath(entry))
        if re.match(r"\$\{?ORIGIN\b", entry):
            if STATE_NAME not in entry.split("/"):
                yield entry
        elif not os.path.isabs(entry):
            continue
        elif site := next((s for s in libraries.sites if folder.is_relative_to(s.resolve())), None):
            yield _from(here, folder.relative_to(site.resolve()).as_posix())
        elif libraries.keeps_others and not any(map(folder.is_relative_to, libraries.fleeting)):
            others = (n for n in binary.needed if not part_of(n) and not DRIVER.fullmatch(n))
            if any((folder / name).is_file() for name in others):
                yield entry


def _from(here: str, folder: str) -> str:
    """Spell a folder for a binary in `here`. Both start at site-packages."""
    site = "/prefix/lib/python/site-packages"
    relative = posixpath.relpath(f"{site}/{folder}", f"{site}/{here}")
    return "$ORIGIN" if relative == "." else f"$ORIGIN/{relative}"


class _Linux(NamedTuple):
    """This changes the run paths of one wheel's ELF files."""

    wheel: UnpackedWheel
    libraries: Libraries
    python_folder: str  # such as `python3.11`
    env: Mapping[str, str]

    def _run_paths(self, path: Path, binary: Binary, own: Mapping[str, list[str]]) -> list[str]:
        libraries, here = self.libraries, str(self.wheel.installed_at(path).parent)
        found = [
            each.replace("${ORIGIN}", "$ORIGIN") for each in _own_run_paths(binary, here, libraries)
        ]
        for name in own.keys() & set(binary.needed):
            choices = [_from(here, folder) for folder in own[name]]
            found += [] if set(choices) & set(found) else [min(choices, key=len)]
        outside = [name for name in binary.needed if name not in own]
        folders = ["torch/lib"] if any(map(libraries.in_torch, outside)) else []
        folders += [f"{wheel.folder}/lib" for wheel in libraries.wheels_for(outside)]
        found += [_from(here, folder) for folder in folders]
        found += map(str, libraries.toolkit if any(map(part_of, outside)) else ())
        spelt = (
            each.replace("lib/python/site", f"lib/{self.python_folder}/site") for each in found
        )
        return list(dict.fromkeys(spelt))

    def relocate(self, binaries: Mapping[Path, Binary], renamed: Mapping[str, str]) -> None:
        old_names = {new: old for old, new in renamed.items()}
        own: dict[str, list[str]] = {}
        for path in binaries:
            folder = str(self.wheel.installed_at(path).parent)
            own.setdefault(old_names.get(path.name, path.name), []).append(folder)
        for path, binary in binaries.items():
            if binary.format != "ELF" or not binary.is_linked:
                continue
            path.chmod(path.stat().st_mode | 0o600)
            if path.name in old_names:
                patchelf(self.env, "--set-soname", path.name, path)
            for name in sorted(renamed.keys() & set(binary.needed)):
                patchelf(self.env, "--replace-needed", name, renamed[name], path)
            paths = self._run_paths(path, binary, own)
            if tuple(paths) != binary.run_paths and binary.needed + binary.run_paths:
                # An RPATH comes before LD_LIBRARY_PATH, which may lead to another toolkit.
                # Setting one also wipes the old text, which removing it would leave in the file.
                patchelf(self.env, "--force-rpath", "--set-rpath", ":".join(paths), path)
                if not paths:
                    patchelf(self.env, "--remove-rpath", path)


def _find_dlls(wheel: UnpackedWheel, nvidia: Sequence[RuntimeWheel], has_copies: bool) -> None:
    """Windows has no run paths, so a file that Python reads at its start names the folders."""
    name = wheel.info.name.partition("-")[0]
    folders = [f"{each.folder}/{ending}" for each in nvidia for ending in ("bin", "bin/x86_64")]
    if folders := list(dict.fromkeys([*folders, *([f"{name}.libs"] if has_copies else [])])):
        module = f"_{name.replace('.', '_')}_dlls"
        write_atomic(wheel.root / f"{module}.py", _FINDS_DLLS.format(folders=folders))
        write_atomic(wheel.root / f"{module}.pth", f"import {module}\n")


def relocate(
    wheel: UnpackedWheel, libraries: Libraries, python_folder: str, env: Mapping[str, str]
) -> list[RuntimeWheel]:
    """Make the wheel stand alone, and return NVIDIA's wheels that it then needs."""
    binaries = wheel.binaries()
    renamed = _bundle(wheel, binaries, libraries)
    present = {path.name for path in binaries}
    needed = [name for each in binaries.values() for name in each.needed if name not in present]
    nvidia = libraries.wheels_for(needed)
    if system.LIBRARIES_BESIDE_PROGRAMS:
        _find_dlls(wheel, nvidia, bool(renamed))
    else:
        _Linux(wheel, libraries, python_folder, env).relocate(binaries, renamed)
    return nvidia
