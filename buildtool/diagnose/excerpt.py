"""Pick the part of a long output that explains its failure."""

from __future__ import annotations

import re

_SHOWN_LINES = 40
_LINES_BEFORE = 4
_ERROR = re.compile(r"(?i)\berror\b[^\n]{0,12}:|^CMake Error|undefined reference|\*\*\* ")
_BOUNDARY = re.compile(r"\[ *[0-9]+(?:/[0-9]+|%)\] |FAILED: |-- |ninja: build stopped")


def excerpt(output: str) -> list[str]:
    """The first error with the lines that belong to it, or else the output's end."""
    lines = output.splitlines()
    first = next((place for place, line in enumerate(lines) if _ERROR.search(line)), None)
    if first is None:
        return lines[-_SHOWN_LINES:]
    start = first
    while start > max(0, first - _LINES_BEFORE) and not _BOUNDARY.match(lines[start - 1]):
        start -= 1
    if start and lines[start - 1].startswith("FAILED: ") and start < first:
        start += 1  # Ninja repeats the whole command here.
    end = first + 1
    while end < min(len(lines), start + _SHOWN_LINES) and not _BOUNDARY.match(lines[end]):
        end += 1
    return lines[start:end]
