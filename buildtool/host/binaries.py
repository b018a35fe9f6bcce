"""The shared libraries that a program or library asks for."""

from __future__ import annotations

from pathlib import Path

from buildtool.host import dlls


def _of_elf(path: Path) -> list[str]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        try:
            segments = [s for s in ELFFile(file).iter_segments() if isinstance(s, DynamicSegment)]
            return [tag.needed for s in segments for tag in s.iter_tags("DT_NEEDED")]
        except ELFError:
            return []


def needed_libraries(path: Path) -> list[str]:
    """The file names, for an ELF or a Windows binary. Any other file needs none."""
    with path.open("rb") as file:
        magic = file.read(4)
    return _of_elf(path) if magic == b"\x7fELF" else dlls.imported(path)
