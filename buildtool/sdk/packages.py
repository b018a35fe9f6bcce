"""A pinned archive, and where its files belong in the SDK's tree."""

from __future__ import annotations

import re
from dataclasses import dataclass

from buildtool.files import short_digest

# Raise this when the same archive and layout would unpack to different files.
_FORMAT = 1
_CONAN_USER = "buildtool"


@dataclass(frozen=True)
class Layout:
    """Which members of an archive are kept, and where.

    The first of `moves` whose pattern matches a member's whole name gives its place, and an empty
    place drops it. Each of `edits` is a place's pattern, a pattern in its text, and a replacement.
    """

    moves: tuple[tuple[str, str], ...]
    edits: tuple[tuple[str, str, str], ...] = ()

    def place(self, member: str) -> str | None:
        for pattern, place in self.moves:
            if match := re.fullmatch(pattern, member):
                return match.expand(place) or None
        return None


@dataclass(frozen=True)
class Package:
    """A wheel, or a conda package whose `file` starts with its channel's subfolder.

    `header_bytes` is what reading only the headers costs, or 0 where that is not done.
    """

    name: str
    version: str
    file: str
    sha256: str
    size: int
    unpacked_size: int
    layout: Layout
    header_bytes: int = 0

    @property
    def is_wheel(self) -> bool:
        return self.file.endswith(".whl")

    @property
    def filename(self) -> str:
        return self.file.rpartition("/")[2]

    def reference(self, headers_only: bool) -> str:
        """Its name in Conan, which differs whenever its files would."""
        content = short_digest(f"{_FORMAT} {self.sha256} {self.layout.moves} {self.layout.edits}")
        kind = "headers" if headers_only else "whole"
        return f"{self.name}/{self.version}@{_CONAN_USER}/{kind}-{content}".lower()
