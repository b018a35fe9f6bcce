"""Unpack wheels and conda packages by a layout, and never outside the given folder."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import zstandard

from buildtool.errors import BuildtoolError
from buildtool.sdk.containment import outside_error, stays_inside
from buildtool.sdk.packages import Layout

_CHUNK = 1 << 20
_DAMAGED = (zipfile.BadZipFile, tarfile.TarError, zlib.error, zstandard.ZstdError, EOFError)


class Entry(NamedTuple):
    """A file with `content`, or a link to the member `target`."""

    name: str
    content: IO[bytes] | None = None
    executable: bool = False
    target: str = ""
    hard: bool = False


def _tar_entries(archive: tarfile.TarFile) -> Iterator[Entry]:
    for member in archive:
        name = member.name.removeprefix("./")
        if member.isfile():
            yield Entry(name, archive.extractfile(member), bool(member.mode & 0o100))
        elif member.islnk():
            yield Entry(name, target=member.linkname.removeprefix("./"), hard=True)
        elif member.issym():
            target = posixpath.join(posixpath.dirname(name), member.linkname)
            yield Entry(name, target=posixpath.normpath(target))


def entries(path: Path) -> Iterator[Entry]:
    """The members in order. Each one's content can be read until the next is asked for."""
    if path.name.endswith(".tar.bz2"):
        with tarfile.open(path, "r|bz2") as tar:
            yield from _tar_entries(tar)
        return
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            if path.suffix == ".whl" and not info.is_dir():
                with archive.open(info) as content:
                    yield Entry(info.filename, content, "/bin/" in info.filename)
            elif path.suffix == ".conda" and info.filename.startswith("pkg-"):
                with (
                    archive.open(info) as packed,
                    zstandard.ZstdDecompressor().stream_reader(packed) as plain,
                    tarfile.open(fileobj=plain, mode="r|", bufsize=1 << 16) as tar,
                ):
                    yield from _tar_entries(tar)


def _write(entry: Entry, content: IO[bytes], path: Path, edits: list[tuple[str, str]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        if edits:
            text = content.read().decode("utf-8", "surrogateescape")
            for pattern, replacement in edits:
                text = re.sub(pattern, replacement, text)
            file.write(text.encode("utf-8", "surrogateescape"))
        else:
            shutil.copyfileobj(content, file, _CHUNK)
    path.chmod(0o755 if entry.executable else 0o644)


def _link(archive: str, links: list[tuple[Entry, str, str]], folder: Path) -> None:
    """Links are made after all files, so that nothing is ever written through one."""
    root = folder.resolve()
    for entry, place, target in sorted(links, key=lambda link: not link[0].hard):
        path = root / place
        if path.parent.resolve() != path.parent:
            raise outside_error(archive, entry.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(path):
            continue
        if entry.hard:
            if not (root / target).is_file():
                raise tarfile.TarError(f"{entry.name} is a link to a file that it lacks")
            shutil.copy(root / target, path)
        else:
            path.symlink_to(posixpath.relpath(target, posixpath.dirname(place) or "."))


def unpack(archive: str, members: Iterable[Entry], layout: Layout, folder: Path) -> None:
    """Fill the new `folder`. `archive` is the name that errors give."""
    folder.mkdir(parents=True)
    links = []
    try:
        for entry in members:
            place = layout.place(entry.name)
            target = entry.target and layout.place(entry.target)
            if not all(stays_inside(name or "") for name in (entry.name, entry.target, place)):
                raise outside_error(archive, entry.name)
            if place and entry.content:
                edits = [(a, b) for where, a, b in layout.edits if re.fullmatch(where, place)]
                _write(entry, entry.content, folder / place, edits)
            elif place and target and target != place:
                if not stays_inside(target):
                    raise outside_error(archive, entry.name)
                links.append((entry, place, target))
        _link(archive, links, folder)
    except _DAMAGED as error:
        raise BuildtoolError(
            f"{archive}: cannot be unpacked: {error}", "check that the pin names the right file"
        ) from None
