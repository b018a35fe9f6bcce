"""Run patchelf, which changes the names and run paths in a linked ELF file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from buildtool import process
from buildtool.errors import BuildtoolError, MissingError
from buildtool.host.tools import find_tool


def patchelf(env: Mapping[str, str], *arguments: str | Path) -> None:
    """Change the file that is the last argument."""
    tool = find_tool("patchelf", env)
    if tool is None:
        raise MissingError("patchelf was not found", "install it: python -m pip install patchelf")
    outcome = process.capture([tool.path, *arguments], timeout=3600)
    if not outcome.ok:
        raise BuildtoolError(f"patchelf cannot change {Path(arguments[-1]).name}: {outcome.gist}")
