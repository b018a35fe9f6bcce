"""Keep the files that may be someone's results when a build starts afresh."""

from __future__ import annotations

import filecmp
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from buildtool.drivers.source_tree import is_compiled
from buildtool.files import remove_tree
from buildtool.progress import Reporter
from buildtool.record.layout import BuildFolder

# What CMake, CTest, their generators and buildtool write again by themselves.
_BOOKKEEPING = re.compile(
    r"(?:.*/)?(?:CMakeFiles|CMakeCache\.txt|cmake_install\.cmake|CTestTestfile\.cmake)"
    r"|\.cmake|_deps|Testing/Temporary|DartConfiguration\.tcl|build(?:-\w+)?\.ninja|\.ninja_\w+"
    r"|compile_commands\.json|build-info\.json"
)
# Users' files may be named like these, so the start decides: a Makefile, and MSVC's .pdb and .ilk.
_GENERATED_STARTS = (b"# CMAKE generated file", b"Microsoft C/C++ MSF", b"Microsoft Linker")


def is_made_again(path: Path) -> bool:
    """Whether a plain file is empty or a compiler's product, so that nothing is lost with it."""
    return not path.stat().st_size or path.name.endswith(".d") or is_compiled(path)


def _make_way(path: Path) -> None:
    names = (f"{path.name}.old{f'.{number}' if number > 1 else ''}" for number in count(1))
    path.rename(next(free for free in map(path.with_name, names) if not os.path.lexists(free)))


def set_aside(path: Path, place: Path) -> None:
    """Move a file to `place`. Whatever else is in its way gets the ending `.old`."""
    if place.is_file() and filecmp.cmp(path, place, shallow=False):
        remove_tree(place)
    blockers = (each for each in place.parents if each.is_file())
    if blocker := place if place.exists() else next(blockers, None):
        _make_way(blocker)
    place.parent.mkdir(parents=True, exist_ok=True)
    path.replace(place)


def report_moved(names: Sequence[str], folder: BuildFolder, reporter: Reporter) -> None:
    """Tell the user where the files with these names have gone."""
    if names:
        others = f" and {len(names) - 1} more" if names[1:] else ""
        reporter.note(f"moved {names[0]}{others} to {folder.earlier_output}")


def _starts_as_generated(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(32).startswith(_GENERATED_STARTS)
    return False


def _possible_results(entries: Iterable[Path], top: Path) -> Iterator[Path]:
    for path in sorted(entries):
        if path.is_symlink() or _BOOKKEEPING.fullmatch(path.relative_to(top).as_posix()):
            continue
        if path.is_file() and not (is_made_again(path) or _starts_as_generated(path)):
            yield path
        elif path.is_dir():
            if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                path.chmod(0o700)
            yield from _possible_results(path.iterdir(), top)


def clear_out(folder: BuildFolder, entries: Sequence[Path], reporter: Reporter) -> None:
    """Remove these entries of a build folder, once their possible results have been set aside."""
    names = [
        path.relative_to(folder.path).as_posix() for path in _possible_results(entries, folder.path)
    ]
    for name in names:
        set_aside(folder.path / name, folder.earlier_output / name)
    report_moved(names, folder, reporter)
    for entry in entries:
        remove_tree(entry)
