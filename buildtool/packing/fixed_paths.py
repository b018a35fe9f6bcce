"""Find the paths of a project's files that were compiled into a package's programs.

The smoke test runs where those files still are, so it cannot show that a program needs them.
"""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from buildtool.binaries.read import linked_files
from buildtool.drivers.source_tree import is_compiled
from buildtool.packing.own_libraries import Fault
from buildtool.record.layout import STATE_NAME

_MOST_NAMED = 3
# Assertions and debug information name these, and no program opens them.
_OF_THE_COMPILER = re.compile(r"(?i)\.(?:[ch](?:c|h|pp|xx|\+\+)?|cuh?|in[cl]|[it]pp|f\d*|s|pdb)$")


def _paths_in(program: Path, trees: Sequence[Path]) -> Iterator[Path]:
    with program.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        # Debug information also names every folder that has sources.
        is_debug = data.find(b".debug_") >= 0
        for prefix in (os.fsencode(tree.as_posix()) for tree in trees):
            for text in re.findall(rb"%s(?:/[^\0]*)?\0" % re.escape(prefix), data):
                path = Path(os.fsdecode(text[:-1]))
                if os.path.isfile(path) or (os.path.isdir(path) and not is_debug):
                    yield path


def _is_data(path: Path) -> bool:
    is_code = _OF_THE_COMPILER.search(path.name) or (path.is_file() and is_compiled(path))
    return not is_code and STATE_NAME not in path.parts


def fixed_paths(root: Path, trees: Sequence[Path]) -> Iterator[Fault]:
    """Yield a fault for the first few files or folders under `trees` that packed binaries name."""
    users: dict[Path, Path] = {}
    for program, binary in linked_files(sorted(root.rglob("*"))):
        for path in filter(_is_data, _paths_in(program, trees)):
            if str(path) not in binary.run_paths:
                users.setdefault(path, program)
    for path, program in list(users.items())[:_MOST_NAMED]:
        yield Fault(
            f"{program.relative_to(root).as_posix()} has the path {path} compiled in, "
            "which another machine will lack",
            "if it reads from there, give it the path as an argument instead",
            False,
        )
