"""Read text as people save it."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from pathlib import Path

from formats import BadInput

# UTF-32's little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_chunks(path: Path) -> Iterator[str]:
    """The text, a part at a time, with plain line ends and no byte order mark."""
    with path.open("rb") as raw:
        start = raw.read(4)
    encoding = next((name for mark, name in _MARKS if start.startswith(mark)), "utf-8-sig")
    with path.open(encoding=encoding) as file:
        try:
            while chunk := file.read(1 << 20):
                if "\0" in chunk:
                    raise BadInput(
                        f"{path}: has NUL bytes, so it is binary, or UTF-16 with no byte order "
                        "mark. Save it as UTF-8."
                    )
                yield chunk
        except UnicodeDecodeError as error:
            found = error.object[error.start : error.end].hex(" ")
            name = encoding.removesuffix("-sig").upper()
            raise BadInput(
                f"{path}: is not {name} text (it has the bytes {found}). Save it as UTF-8."
            ) from error
