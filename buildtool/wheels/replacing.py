"""Find out what a new wheel would replace. A wheel's name tells neither its cards nor its CUDA."""

from __future__ import annotations

import filecmp
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from buildtool.binaries import fit, nvidia
from buildtool.binaries.model import Binary, numbers_of
from buildtool.binaries.read import HEAD_SIZE, DamagedError, format_of, read_binary
from buildtool.errors import UsageError
from buildtool.extraction import DAMAGE
from buildtool.host.wheels import normalized
from buildtool.wheels.store import BuiltWheel
from buildtool.wheels.unpacked import packed_metadata


class ReplacedWheel(NamedTuple):
    """This is what an earlier wheel of the same name was built for."""

    cuda_version: str | None  # that of its GPU code
    architectures: list[str]
    torch_requirement: str | None


def _binaries_in(archive: zipfile.ZipFile) -> Iterator[Binary]:
    for member in archive.infolist():
        with archive.open(member) as content:
            head = content.read(HEAD_SIZE)
            if not format_of(head) or nvidia.is_nvidias(os.path.basename(member.filename)):
                continue
            with tempfile.TemporaryDirectory(prefix="buildtool-") as scratch:
                with (copy := Path(scratch, "binary")).open("wb") as file:
                    file.write(head)
                    shutil.copyfileobj(content, file)
                yield from filter(None, [read_binary(copy)])


def _describe(path: Path, name: str) -> ReplacedWheel | None:
    """Describe a wheel of the package `name`, or return None for any other archive."""
    with zipfile.ZipFile(path) as archive:
        metadata = packed_metadata(archive)
        if normalized(str(metadata["Name"] or "")) != normalized(name):
            return None
        binaries = list(_binaries_in(archive))
    releases = [each.releases[0] for b in binaries for each in b.modules if each.releases]
    required = map(str, metadata.get_all("Requires-Dist", []))
    return ReplacedWheel(
        max(releases, key=numbers_of, default=None),
        fit.architectures_of(binaries),
        next((text for text in required if text.startswith("torch==")), None),
    )


def wheel_to_replace(path: Path, new: BuiltWheel) -> ReplacedWheel | None:
    """Describe the wheel at `path`, unless there is none or it equals the new one.

    Whatever else has that name is refused.
    """
    if not os.path.lexists(path):
        return None
    with suppress(*DAMAGE, OSError, ValueError, RuntimeError, DamagedError):
        if path.is_file() and filecmp.cmp(path, new.path, shallow=False):
            return None
        if path.is_file() and (old := _describe(path, new.name)):
            return old
    raise UsageError(
        f"{path} is in the way: it is not a wheel of {new.name}, or cannot be read as one",
        "move it, or name another folder with --output; the new wheel is kept for that",
    )
