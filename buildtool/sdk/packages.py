"""A pinned archive, and where its files belong in the SDK's tree."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from buildtool.files import short_digest

# Raise this when the same archive and layout would unpack to different files.
_FORMAT = 1
CONAN_USER = "buildtool"


@dataclass(frozen=True)
class Layout:
    """Which members of an archive are kept, and where.

    The first of `moves` whose pattern matches a member's whole name gives its place, and an empty
    place drops it. Each of `edits` is a place's pattern, a pattern in its text, and a replacement.
    """

    name: str
    moves: tuple[tuple[str, str], ...]
    edits: tuple[tuple[str, str, str], ...] = ()

    def place(self, member: str) -> str | None:
        for pattern, place in self.moves:
            if match := re.fullmatch(pattern, member):
                return match.expand(place) or None
        return None


class Member(NamedTuple):
    """A file in a wheel, whose bytes lie from `start` up to `end`. `sha256` is of its content."""

    name: str
    start: int
    end: int
    deflated: bool
    sha256: str


@dataclass(frozen=True)
class Package:
    """A wheel, or a conda package whose `file` starts with its channel's subfolder.

    With `headers`, only those members are read from the archive.
    """

    name: str
    version: str
    file: str
    sha256: str
    size: int
    unpacked_size: int
    layout: Layout
    headers: tuple[Member, ...] = ()

    @property
    def is_wheel(self) -> bool:
        return self.file.endswith(".whl")

    @property
    def filename(self) -> str:
        return self.file.rpartition("/")[2]

    @property
    def whole(self) -> Package:
        return replace(self, headers=())

    @property
    def download_bytes(self) -> int:
        return sum(member.end - member.start for member in self.headers) or self.size

    @property
    def reference(self) -> str:
        """Its name in Conan, which differs whenever its files would."""
        content = short_digest(f"{_FORMAT} {self.sha256} {self.layout.moves} {self.layout.edits}")
        kind = "headers" if self.headers else "whole"
        return f"{self.name}/{self.version}@{CONAN_USER}/{kind}-{content}".lower()
