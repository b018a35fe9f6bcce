"""The stamp: all that an unchanged build needs to know, and all that would change it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool.files import write_atomic
from buildtool.host.memo import file_state
from buildtool.toolchain.environment import Changes

VERSION = 1


class Target(NamedTuple):
    """`kind` is `executable`, `library` or `other`. `artifact` is the file it makes, or empty."""

    kind: str
    artifact: str


class Stamp(NamedTuple):
    """A configured build folder.

    `request` is a digest of what was asked for, and `watched` the state of each file that fed the
    plan. `configuration` is a digest of what CMake was told. `targets` was read from the build
    system's description named in `description`. `absent_libraries` were linked as stubs only.
    `emulator` goes before a program that this machine cannot run by itself.
    A Make project has Make's command in `make`, and the targets that it has `rules` for.
    """

    request: str
    watched: Mapping[str, str]
    configuration: str
    cmake: str
    config: str
    architectures: Sequence[str]
    build_env: Changes
    run_env: Changes
    absent_libraries: Sequence[str]
    emulator: Sequence[str] = ()
    make: Sequence[str] = ()
    rules: Sequence[str] = ()
    description: str = ""
    targets: Mapping[str, Target] = {}

    def holds_for(self, request: str) -> bool:
        return request == self.request and all(
            file_state(path) == state for path, state in self.watched.items()
        )


def watch(paths: Iterable[Path]) -> dict[str, str]:
    return {str(path): file_state(path) for path in paths}


def write_stamp(path: Path, stamp: Stamp) -> None:
    write_atomic(path, json.dumps({"version": VERSION, **stamp._asdict()}))


def read_stamp(path: Path) -> Stamp | None:
    """None for a missing, damaged or foreign stamp: configuring again makes a new one."""
    try:
        fields = json.loads(path.read_bytes())
        if fields.pop("version") != VERSION:
            return None
        stamp = Stamp(**fields)
        return stamp._replace(
            build_env=Changes(*stamp.build_env),
            run_env=Changes(*stamp.run_env),
            targets={name: Target(*target) for name, target in stamp.targets.items()},
        )
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None
