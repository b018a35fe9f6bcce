"""Recognise a compiled file by its first bytes, and read it."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from buildtool.binaries import elf, gpu_code, mach_o, pe, static_library
from buildtool.binaries.model import Binary
from buildtool.binaries.region import FormatError, Region
from buildtool.errors import UsageError

HEAD_SIZE = 4096
# Each fat binary of a file, and whether it is relocatable.
_FatBinaries = list[tuple[Region, bool]]


class DamagedError(UsageError):
    """A file starts like a binary, but is cut short or does not follow its format."""

    def __init__(self, name: object, how: str) -> None:
        super().__init__(f"{name} is cut short or damaged: {how}", "build, copy or fetch it again")
        self.how = how


def format_of(head: bytes) -> str:
    """Name the format of a file that starts with these `HEAD_SIZE` bytes, or return nothing."""
    if head.startswith(elf.MAGIC):
        return "cubin" if head[18:20] == elf.EM_CUDA.to_bytes(2, "little") else "ELF"
    tests = {
        "archive": head.startswith(static_library.MAGIC),
        "fatbin": head.startswith(gpu_code.MAGIC),
        "PE": pe.is_pe(head),
        "COFF": pe.is_object(head),
        mach_o.FORMAT: mach_o.is_mach_o(head),
        "PTX": gpu_code.is_ptx(head),
    }
    return next((name for name, holds in tests.items() if holds), "")


def format_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return format_of(file.read(HEAD_SIZE))


@contextmanager
def mapped(path: Path) -> Iterator[Region]:
    """Map a file into memory, so that only the parts that are looked at get read."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        try:
            if not size:
                raise FormatError("it is empty")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield Region(data, 0, len(data), "the file")
        except FormatError as error:
            raise DamagedError(path, str(error)) from None


def _read_host_code(file: Region, format: str) -> tuple[Binary, _FatBinaries]:
    if format == mach_o.FORMAT:
        return mach_o.read_mach_o(file), []
    reader = {"ELF": elf.read_elf, "PE": pe.read_pe, "COFF": pe.read_object}[format]
    binary, sections = reader(file)
    if sections is None:
        return binary, [(fat, False) for fat in gpu_code.fat_binaries_anywhere(file)]
    if sum(region.size for region, _ in sections) > file.size:
        raise FormatError("its sections overlap")
    return binary, [
        (fat, relocatable)
        for region, relocatable in sections
        for fat in gpu_code.fat_binaries_in(region)
    ]


def _read_static_library(file: Region) -> tuple[Binary, _FatBinaries]:
    platform = ""
    fats: _FatBinaries = []
    compilers: dict[str, None] = {}
    for member in static_library.members(file):
        if (format := format_of(member.peek(0, 64))) in ("ELF", "COFF", mach_o.FORMAT):
            binary, more = _read_host_code(member, format)
            platform = platform or binary.platform
            fats += more
            compilers |= dict.fromkeys(binary.compilers)
    return Binary("archive", "static library", platform, compilers=tuple(compilers)), fats


def _read_outline(file: Region, format: str) -> tuple[Binary, _FatBinaries]:
    """Read all but the inside of the fat binaries."""
    if format == "archive":
        return _read_static_library(file)
    if format == "fatbin":
        return Binary(format, "GPU code"), [(f, False) for f in gpu_code.fat_binaries_in(file)]
    if format in ("cubin", "PTX"):
        module = gpu_code.read_cubin(file) if format == "cubin" else gpu_code.read_ptx(file)
        return Binary(format, "GPU code", modules=(module,)), []
    return _read_host_code(file, format)


def read_binary(path: Path, *, with_gpu_code: bool = True) -> Binary | None:
    """Read a compiled file. Return None for any other file."""
    format = format_of_file(path)
    if not format:
        return None
    with mapped(path) as file:
        binary, fats = _read_outline(file, format)
        if not with_gpu_code or not fats:
            return binary
        return binary._replace(modules=tuple(gpu_code.read_fat_binary(*fat) for fat in fats))


def module_fingerprints(library: Path) -> set[tuple[int, int]]:
    """Return the fingerprint of each module in a static library."""
    with mapped(library) as file:
        return {gpu_code.fingerprint(fat) for fat, _ in _read_static_library(file)[1]}


def needed_libraries(path: Path) -> list[str]:
    """Name the shared libraries that a program or library asks for. Any other file needs none."""
    try:
        binary = read_binary(path, with_gpu_code=False)
    except DamagedError:
        return []
    return list(binary.needed) if binary else []


def linked_files(paths: Iterable[Path]) -> Iterator[tuple[Path, Binary]]:
    """Yield the programs and shared libraries among these paths, and no link to one."""
    for path in paths:
        binary = None
        with suppress(OSError, DamagedError):
            if path.is_file() and not path.is_symlink():
                binary = read_binary(path, with_gpu_code=False)
        if binary and binary.is_linked:
            yield path, binary
