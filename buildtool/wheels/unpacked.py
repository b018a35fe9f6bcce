"""A wheel that is unpacked in order to be changed, and packed again."""

from __future__ import annotations

import re
import sys
import zipfile
from collections.abc import Sequence
from email.message import Message
from email.parser import BytesHeaderParser, HeaderParser
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from buildtool import process
from buildtool.binaries import mach_o
from buildtool.binaries.model import Binary
from buildtool.binaries.read import read_binary
from buildtool.errors import BuildtoolError
from buildtool.files import write_atomic


def packed_metadata(archive: zipfile.ZipFile) -> Message:
    """Read a wheel's METADATA without unpacking it. That of any other archive is empty."""
    found = [n for n in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", n)]
    return BytesHeaderParser().parsebytes(archive.read(found[0]) if found else b"")


def _wheel_tool(*arguments: str | Path) -> None:
    outcome = process.capture([sys.executable, "-P", "-m", "wheel", *arguments], timeout=3600)
    if not outcome.ok:
        raise BuildtoolError(f"wheel {arguments[0]} failed: {outcome.output.strip()}")


class UnpackedWheel(NamedTuple):
    """This is the folder that holds a wheel's files."""

    root: Path

    @property
    def info(self) -> Path:
        return next(self.root.glob("*.dist-info"))

    @property
    def metadata(self) -> Message:
        return HeaderParser().parsestr((self.info / "METADATA").read_text("utf-8"))

    def files(self) -> list[Path]:
        return sorted(path for path in self.root.rglob("*") if path.is_file())

    def binaries(self) -> dict[Path, Binary]:
        """Return the compiled files, but for those of macOS, which are left as they were built."""
        found = {path: binary for path in self.files() if (binary := read_binary(path))}
        return {path: each for path, each in found.items() if each.format != mach_o.FORMAT}

    def installed_at(self, path: Path) -> PurePosixPath:
        """Return where a file will be in a virtual environment on Linux, from site-packages."""
        parts = path.relative_to(self.root).parts
        if not parts[0].endswith(".data") or len(parts) < 3:
            return PurePosixPath(*parts)
        start = {"platlib": ".", "purelib": ".", "scripts": "../../../bin"}.get(
            parts[1], "../../.."
        )
        return PurePosixPath(start, *parts[2:])

    def require(self, requirements: Sequence[str]) -> None:
        path = self.info / "METADATA"
        head, gap, body = path.read_text("utf-8").partition("\n\n")
        lines = [f"Requires-Dist: {text}" for text in requirements]
        write_atomic(path, "\n".join([head.rstrip("\n"), *lines]) + (gap or "\n") + body)

    def set_platform(self, platform: str) -> None:
        path = self.info / "WHEEL"
        text = re.sub(r"(?m)^(Tag: \S+-)\S+$", rf"\g<1>{platform}", path.read_text("utf-8"))
        write_atomic(path, "".join(dict.fromkeys(text.splitlines(keepends=True))))

    def pack(self, folder: Path) -> Path:
        """Make the wheel, with a new record of its files, in a folder that holds no other."""
        folder.mkdir(parents=True, exist_ok=True)
        _wheel_tool("pack", self.root, "--dest-dir", folder)
        return next(folder.glob("*.whl"))


def unpack(wheel: Path, folder: Path) -> UnpackedWheel:
    """Unpack a wheel below the new `folder`."""
    _wheel_tool("unpack", wheel, "--dest", folder)
    return UnpackedWheel(next(folder.iterdir()))
