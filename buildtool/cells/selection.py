"""Pick a matrix or a sweep by name, and some of its cells."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

from buildtool.config.conflicts import settings_behind
from buildtool.config.manifest import Manifest
from buildtool.config.project import Project
from buildtool.errors import UsageError, suggestion
from buildtool.pipeline.request import Request

CELL = "cell"

T = TypeVar("T")


def choose(project: Project, section: str, known: Mapping[str, T], name: str | None) -> str:
    """The name that was given, or else the only one that the manifest's section has."""
    if project.is_empty:
        project.require_entry()
    if not known:
        path, table = project.manifest.table.path, f"[{section}.NAME] table"
        example = f"`buildtool {section} --help` has an example"
        if not path.exists():
            raise UsageError(f"{path}: does not exist", f"write it, with a {table}; {example}")
        raise UsageError(f"{path}: has no {table}", f"add one; {example}")
    if name is None and len(known) > 1:
        raise UsageError(f"name the {section} to run", f"choose from: {', '.join(known)}")
    if name is not None and name not in known:
        raise UsageError(f"the project has no {section} '{name}'", suggestion(name, known))
    return name or next(iter(known))


def refuse_overrides(request: Request, manifest: Manifest, axes: Collection[str]) -> None:
    """Refuse a setting or `-D` for an axis, since it or the cells' own values would be lost."""
    aliases = manifest.aliases
    keys = [aliases[a.key].setting if a.key in aliases else a.key for a in request.assignments]
    for key in (*keys, *(["profile"] if request.profile else [])):
        if key in axes:
            raise UsageError(
                f"{key} is an axis, so each cell has its own", f"pick cells with --only {key}=VALUE"
            )
    for name in request.defines:
        for key in settings_behind(manifest, name):
            if key in axes:
                raise UsageError(
                    f"-D {name} would undo {key}, which is an axis, so each cell has its own",
                    f"leave it out, and pick cells with --only {key}=VALUE",
                )


def _filters(only: Sequence[str], known: Collection[str]) -> dict[str, list[str]]:
    patterns: dict[str, list[str]] = {}
    for text in only:
        key, equals, pattern = text.partition("=")
        if not equals:
            key, pattern = CELL, text
        if key not in known:
            raise UsageError(f"--only {text}: unknown key", suggestion(key, known))
        patterns.setdefault(key, []).append(pattern.lower())
    return patterns


def select(cells: Sequence[T], facts: Sequence[Mapping[str, str]], only: Sequence[str]) -> list[T]:
    """The cells whose facts match some `KEY=GLOB` of every key. A bare glob is a cell's name."""
    filters = _filters(only, {key for row in facts for key in row})

    def fits(value: str, patterns: Sequence[str]) -> bool:
        return any(value == pattern or fnmatchcase(value, pattern) for pattern in patterns)

    chosen = [
        cell
        for cell, row in zip(cells, facts, strict=True)
        if all(fits(row.get(key, "").lower(), patterns) for key, patterns in filters.items())
    ]
    if not chosen:
        cause = f"no cell matches --only {' --only '.join(only)}" if only else "there are no cells"
        raise UsageError(cause, "--list shows the cells" if only else "exclude fewer")
    return chosen


def take_shard(cells: Sequence[T], shard: str | None) -> list[T]:
    """For `I/N`, every Nth cell from the Ith, so that neighbours of like cost are spread out."""
    if shard is None:
        return list(cells)
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", shard)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard {shard}: not a shard", "write I/N, from 1/N to N/N")
    return list(cells[int(match[1]) - 1 :: int(match[2])])
