"""A package's archive and checksums. The same files always give the same bytes."""

from __future__ import annotations

import gzip
import os
import posixpath
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from buildtool.errors import UsageError
from buildtool.files import read_text, sha256_of, write_atomic

CHECKSUMS = "SHA256SUMS"
_CURE = "give an archive that `buildtool package` wrote, and copy it again if it is one"
# NVIDIA's libraries are large, and higher levels take much longer for a few percent.
_LEVEL = 3


def _entries(root: Path) -> list[tuple[str, Path]]:
    return sorted((path.relative_to(root).as_posix(), path) for path in root.rglob("*"))


def _checksums(root: Path) -> dict[str, str]:
    files = ((name, path) for name, path in _entries(root) if name != CHECKSUMS)
    return {name: sha256_of(path) for name, path in files if path.is_file()}


def write_checksums(root: Path) -> None:
    """In the form that `sha256sum --check` reads."""
    lines = (f"{digest}  {name}\n" for name, digest in _checksums(root).items())
    write_atomic(root / CHECKSUMS, "".join(lines))


def _write_tar(root: Path, file: IO[bytes]) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = member.mtime = 0
        member.uname = member.gname = ""
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member

    with (
        gzip.GzipFile("", "wb", _LEVEL, file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        archive.add(root, root.name, filter=anonymous)


def _write_zip(root: Path, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, path in _entries(root):
            member = zipfile.ZipInfo(f"{root.name}/{name}{'/' * path.is_dir()}")
            member.compress_type, member.external_attr = zipfile.ZIP_DEFLATED, 0o755 << 16
            with archive.open(member, "w", force_zip64=True) as target:
                if path.is_file():
                    with path.open("rb") as source:
                        shutil.copyfileobj(source, target)


def write_archive(root: Path, path: Path) -> None:
    """A zip or a gzipped tar, as `path` is named, with `root` as its one folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with scratch.open("wb") as file:
            (_write_zip if path.suffix == ".zip" else _write_tar)(root, file)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _members(path: Path) -> Iterator[tuple[str, int, IO[bytes] | str | None]]:
    """Each member's name and mode, with its content, its link's target, or None for a folder."""
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip:
        with zipfile.ZipFile(path) as zipped:
            for item in zipped.infolist():
                yield item.filename, 0o755, None if item.is_dir() else zipped.open(item)
        return
    with tarfile.open(path) as archive:
        for member in archive:
            yield (
                member.name,
                member.mode,
                member.linkname if member.issym() else archive.extractfile(member),
            )


def _is_inside(name: str) -> bool:
    return not re.search(r"^/|[\\:\0]", name) and ".." not in name.split("/")


def _extract(path: Path, into: Path) -> None:
    links = {}
    for full_name, mode, content in _members(path):
        name = full_name.partition("/")[2]
        leads_to = (
            posixpath.join(posixpath.dirname(name), content) if isinstance(content, str) else ""
        )
        if (
            not _is_inside(full_name)
            or not _is_inside(name)
            or not _is_inside(posixpath.normpath(leads_to))
        ):
            raise UsageError(f"{path}: {full_name} points outside the package", _CURE)
        target = into / name
        (target if content is None else target.parent).mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            links[target] = content
        elif content is not None:
            with target.open("wb") as file:
                shutil.copyfileobj(content, file)
            target.chmod(0o755 if mode & 0o100 else 0o644)
    # Links come last, so that nothing is ever written through one.
    for target, destination in links.items():
        target.symlink_to(destination)


def unpack(path: Path, into: Path) -> None:
    """Put the package's files in the new folder `into`, and check every one."""
    if not path.is_file():
        raise UsageError(f"{path}: there is no such file", _CURE)
    into.mkdir(parents=True)
    damage = (
        tarfile.TarError,
        zipfile.BadZipFile,
        gzip.BadGzipFile,
        zlib.error,
        EOFError,
        KeyError,
    )
    try:
        _extract(path, into)
    except (*damage, IsADirectoryError, FileExistsError, NotADirectoryError):
        raise UsageError(f"{path}: not a package, or cut short", _CURE) from None
    if not (into / CHECKSUMS).is_file():
        raise UsageError(f"{path}: not a package: it has no {CHECKSUMS}", _CURE)
    rows = (line.partition("  ") for line in read_text(into / CHECKSUMS, 64 << 20).splitlines())
    listed = {name: digest for digest, _, name in rows}
    for name, _ in sorted(listed.items() ^ _checksums(into).items()):
        raise UsageError(f"{path}: {name} does not match the package's {CHECKSUMS}", _CURE)
