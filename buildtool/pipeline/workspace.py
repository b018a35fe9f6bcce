"""A build folder, with the few facts that are needed to build in it once it is configured."""

from __future__ import annotations

import os
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from buildtool.drivers.git import network_variables
from buildtool.files import write_if_changed
from buildtool.locking import locked
from buildtool.pipeline.systems import BuildSystem, build_system
from buildtool.progress import Reporter
from buildtool.record.layout import BuildFolder
from buildtool.record.stamp import Stamp, read_stamp, write_stamp
from buildtool.toolchain.variables import Changes

if TYPE_CHECKING:
    from buildtool.drivers.source_copy.index import Index
    from buildtool.pipeline.timeline import Timeline

# Each build folder that this process has locked, with the thread that did so.
_locked_folders: set[tuple[int, BuildFolder]] = set()


class Workspace(NamedTuple):
    """The part of a session that building needs.

    It holds no manifest and no profile, so `fast_path.py` can restore it without reading them.
    """

    system_name: str
    profile: str
    root: Path  # the project's own folder
    entry: Path  # its CMakeLists.txt or Makefile
    build_root: Path  # the folder that holds all of its build folders
    folder: BuildFolder
    copies: bool  # whether the build works on a copy of the sources
    source: Path  # the folder in which the project's own build starts
    default_targets: Sequence[str]
    settings: Mapping[str, str]
    defines: Mapping[str, str]  # the user's -D flags
    compile_only: bool
    jobs: int | None  # None leaves the number to the machine's size
    offline: bool
    env: Mapping[str, str]
    reporter: Reporter
    timeline: Timeline | None = None  # set by --timings, to gather the steps

    @property
    def system(self) -> BuildSystem:
        return build_system(self.system_name)

    def step_env(self, changes: Changes) -> dict[str, str]:
        """Return the environment of a step that may fetch the project's dependencies."""
        return changes.apply(self.env) | network_variables(self.env, self.offline)

    def build(self, stamp: Stamp, targets: Sequence[str], configure_only: bool) -> Stamp | None:
        """Build `targets` and return the new stamp. With `configure_only`, just check them."""
        self.system.check_targets(self, stamp, targets)
        return None if configure_only else self.system.build(self, stamp, targets)

    def refresh_copy(self, makefiles: Collection[str] = (), hints: str = "") -> Index:
        """Bring the copy of the sources up to date. `Copying` explains the arguments."""
        from buildtool.drivers import source_copy

        start, entry = (self.source, self.folder.copy), (self.entry, self.root)
        copying = source_copy.Copying(
            self.root,
            self.build_root,
            self.folder,
            start=Path(os.path.relpath(*start)).as_posix(),
            entry=Path(os.path.relpath(*entry)).as_posix(),
            for_make=self.system.traits.builds_among_sources,
            env=self.env,
            reporter=self.reporter,
            makefiles=makefiles,
            hints=hints,
        )
        return source_copy.refresh(copying)

    def empty_folder(self, reason: str) -> None:
        """Remove all that was built in the folder, keep any results, and tell the user why."""
        from buildtool.drivers import earlier_output, source_copy

        folder = self.folder
        self.reporter.note(f"{reason}: building afresh")
        folder.stamp.unlink(missing_ok=True)
        kept = [folder.state, folder.log, folder.conan, folder.earlier_output]
        kept.append(folder.path / ".gitignore")
        if self.copies:
            source_copy.forget_products(folder, self.reporter)
            kept.append(folder.copy)
        entries = [entry for entry in folder.path.iterdir() if entry not in kept]
        earlier_output.clear_out(folder, entries, self.reporter)


@contextmanager
def lock_folder(folder: BuildFolder, reporter: Reporter) -> Iterator[None]:
    """Keep other commands out of a build folder. The thread that holds it may lock it again."""
    holder = (threading.get_ident(), folder)
    if holder in _locked_folders:
        yield
        return
    with locked(folder.lock, str(folder.path), reporter):
        write_if_changed(folder.lock.with_name(".gitignore"), "*\n")
        _locked_folders.add(holder)
        try:
            yield
        finally:
            _locked_folders.remove(holder)


def reusable_stamp(
    workspace: Workspace, digest: str, targets: Sequence[str], configure_only: bool
) -> Stamp | None:
    """Return the folder's stamp, brought up to date, or None if the folder must be configured."""
    stored = read_stamp(workspace.folder.stamp)
    if stored is None or not stored.holds_for(digest, workspace.system_name):
        return None
    stamp = workspace.system.refresh(workspace, stored, targets, configure_only)
    if stamp and stamp != stored:
        write_stamp(workspace.folder.stamp, stamp)
    return stamp
