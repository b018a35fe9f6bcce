"""What is known of a pinned part without its archives: its symbols, and where its headers lie."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from buildtool.sdk.packages import Member
from buildtool.sdk.pins import Pin

FOLDER = Path(__file__).parent / "data" / "contents"
_VERSION = 1


class Library(NamedTuple):
    """`name` is what follows `-l`, and `file` the SONAME or DLL that a program then loads.

    `symbols` maps each symbol version to its functions. Those with no version are under "".
    """

    name: str
    file: str
    symbols: Mapping[str, list[str]]


class Contents(NamedTuple):
    """`headers` has an entry for each archive, by its SHA-256, that can be read in part."""

    libraries: tuple[Library, ...]
    headers: Mapping[str, tuple[Member, ...]]

    def text(self) -> str:
        """The stored form: JSON with a line for each library and each header."""
        libraries = ",\n".join(json.dumps(library._asdict()) for library in self.libraries)
        headers = ",\n".join(
            f'"{sha256}": [\n' + ",\n".join(map(json.dumps, members)) + "]"
            for sha256, members in self.headers.items()
        )
        return (
            f'{{"version": {_VERSION}, "libraries": [\n{libraries}\n], "headers": {{{headers}}}}}\n'
        )


def contents_path(pin: Pin) -> Path:
    cuda = f"-cu{pin.cuda.partition('.')[0]}" if pin.cuda else ""
    return FOLDER / pin.platform / f"{pin.part}{cuda}-{pin.version}.json"


def read_contents(pin: Pin) -> Contents:
    """Empty for a part that is always fetched whole, and for a version that only a lock knows."""
    path = contents_path(pin)
    if not path.is_file():
        return Contents((), {})
    stored = json.loads(path.read_bytes())
    return Contents(
        tuple(Library(**library) for library in stored["libraries"]),
        {key: tuple(Member(*row) for row in rows) for key, rows in stored["headers"].items()},
    )
