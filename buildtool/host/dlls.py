"""Name the DLLs that a Windows program lacks. Windows itself only ends it with a status."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from buildtool.host import system

STATUS_DLL_NOT_FOUND = 0xC0000135
# Names that the loader maps to its own libraries. No file has them.
_API_SETS = ("api-ms-", "ext-ms-")
_LONGEST_NAME = 260


def _unpack(file: BinaryIO, offset: int, layout: str) -> tuple[int, ...]:
    file.seek(offset)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _import_table(file: BinaryIO) -> Iterator[str]:
    (header,) = _unpack(file, 0x3C, "<I")
    signature, section_count, optional_size, magic = _unpack(file, header, "<I2xH12xH2xH")
    if signature != 0x4550:
        return
    optional = header + 24
    sections = [
        _unpack(file, optional + optional_size + 40 * number, "<12xIII")
        for number in range(section_count)
    ]

    def in_file(address: int) -> int:
        for start, size, offset in sections:
            if start <= address < start + size:
                return address - start + offset
        raise ValueError("an address outside every section")

    # The second data directory. Those of a 64-bit file start 16 bytes later.
    (entry,) = _unpack(file, optional + (120 if magic == 0x20B else 104), "<I")
    while entry and (name := _unpack(file, in_file(entry), "<12xI")[0]):
        file.seek(in_file(name))
        yield file.read(_LONGEST_NAME).partition(b"\0")[0].decode("ascii", "replace")
        entry += 20


def imported(program: Path) -> list[str]:
    """The DLLs that a program or DLL needs in order to start. Any other file needs none."""
    try:
        with program.open("rb") as file:
            return list(_import_table(file))
    except (OSError, ValueError, struct.error):
        return []


def _dlls_in(folder: Path) -> dict[str, Path]:
    try:
        return {name.lower(): folder / name for name in os.listdir(folder)}
    except OSError:
        return {}


def missing(program: Path, env: Mapping[str, str]) -> list[str]:
    """The DLLs that `program` needs, itself or through others, and would not find in `env`."""
    windows = Path(env.get("SYSTEMROOT", "C:/Windows"))
    of_windows = [windows / "System32", windows]
    present: dict[str, Path] = {}
    for folder in reversed([program.parent, *of_windows, Path.cwd(), *system.search_path(env)]):
        present |= _dlls_in(folder)
    absent, seen, waiting = [], set(), [program]
    while waiting:
        for name in imported(waiting.pop()):
            if (key := name.lower()) not in seen and not key.startswith(_API_SETS):
                seen.add(key)
                if key not in present:
                    absent.append(name)
                elif present[key].parent not in of_windows:
                    waiting.append(present[key])
    return absent


def why_not_started(program: Path, status: int, env: Mapping[str, str]) -> str:
    """A sentence for a program that ended with `status` for lack of a DLL, and else nothing."""
    if status % (1 << 32) != STATUS_DLL_NOT_FOUND:
        return ""
    names = " and ".join(missing(program, env)) or "a DLL"
    return f"{program.name} cannot start: it needs {names}, and no folder on PATH has that"
