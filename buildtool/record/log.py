"""The full log of a build folder: every command, and all that it printed."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from buildtool import process

_LARGEST_BYTES = 16 << 20


@contextmanager
def logging_step(path: Path, argv: process.Argv) -> Iterator[TextIO]:
    """Open the log at its end for one command. A log past its limit is set aside as `.old`."""
    if path.is_file() and path.stat().st_size > _LARGEST_BYTES:
        path.replace(path.with_suffix(".old"))
    with path.open("a", encoding="utf-8", errors="replace", buffering=1) as log:
        log.write(f"\n[{time.strftime('%Y-%m-%d %H:%M:%S')}] $ {process.command_line(argv)}\n")
        yield log


def last_step(path: Path) -> str:
    """The log from its last command on, or nothing."""
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    starts = [match.start() for match in re.finditer(r"(?m)^\[[0-9: -]{19}\] \$ ", text)]
    return text[starts[-1] :] if starts else ""
