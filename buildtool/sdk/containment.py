"""The rule that nothing from an archive lands outside its folder."""

from __future__ import annotations

import os
import re

from buildtool.errors import BuildtoolError


def stays_inside(name: str) -> bool:
    """Whether a relative name stays below its folder on every system."""
    rooted = name.startswith(("/", "\\")) or name[1:2] == ":" or (os.name == "nt" and ":" in name)
    return not rooted and ".." not in re.split(r"[/\\]", name)


def outside_error(archive: str, name: str) -> BuildtoolError:
    return BuildtoolError(
        f"{archive}: its member '{name}' points outside its folder",
        "the archive was refused; check where it came from",
    )
