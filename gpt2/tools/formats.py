"""The files that the tools read and write, and how they refuse bad ones."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

MODEL_MAGIC = 20240326
REFERENCE_MAGIC = 20240327
TOKENIZER_MAGIC = 20240328
TOKENS_MAGIC = 20240520
END_OF_TEXT = "<|endoftext|>"


class BadInput(Exception):
    """Names the file, the cause and the cure."""


def run(main: Callable[[], None]) -> None:
    """Call a tool's `main`. Bad input ends it with one line and status 2."""
    try:
        main()
    except (BadInput, OSError) as error:
        print(f"{Path(sys.argv[0]).name}: {error}", file=sys.stderr)
        sys.exit(2)


def header(*values: int) -> bytes:
    """The 256 int32 values that start a file."""
    return np.array([*values, *[0] * (256 - len(values))], "<i4").tobytes()


@contextmanager
def created(path: Path) -> Iterator[BinaryIO]:
    """A file that appears complete, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, pieces: Iterable[bytes]) -> None:
    with created(path) as file:
        file.writelines(pieces)


def write_json(path: Path, document: object) -> None:
    write(path, [json.dumps(document, ensure_ascii=False).encode(), b"\n"])


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: is not JSON ({error}). Fetch it again.") from error
    if not isinstance(document, dict):
        raise BadInput(f"{path}: is not a JSON object. Fetch it again.")
    return document
