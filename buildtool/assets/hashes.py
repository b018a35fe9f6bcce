"""Hashes of large files, each computed once for each state of the file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from buildtool.files import sha256_of
from buildtool.host import memo
from buildtool.process import Outcome


def hash_of(path: Path, env: Mapping[str, str]) -> str:
    """The file's SHA-256, or nothing if it is not there."""
    if not path.is_file():
        return ""
    key = ("sha256", path.name, memo.file_state(path))
    return memo.remembered(key, env, lambda: Outcome(0, sha256_of(path))).output


def mismatches(folder: Path, pins: Mapping[str, str], env: Mapping[str, str]) -> list[str]:
    """The pinned files that are missing from `folder` or differ."""
    return [name for name, pin in pins.items() if hash_of(folder / name, env) != pin]
