"""Build a project."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from buildtool import __version__
from buildtool.drivers import cmake, cmake_targets
from buildtool.drivers.step import is_progress
from buildtool.errors import UsageError, suggestion
from buildtool.files import short_digest
from buildtool.host import gpu, system
from buildtool.record.stamp import Stamp, read_stamp, write_stamp
from buildtool.toolchain.environment import CONSULTED
from buildtool.workflows.request import Request
from buildtool.workflows.session import Session, check_constraints, holding, open_session
from buildtool.workflows.steps import run_build

_CHATTER = ("ninja: no work to do", "ninja: Entering", "-- ")


class BuildResult(NamedTuple):
    """`artifacts` has the programs and libraries that were built; `targets` all that could be."""

    profile: str
    build_dir: Path
    artifacts: Mapping[str, Path]
    downloaded_bytes: int
    targets: Sequence[str]


def _request_digest(session: Session) -> str:
    """Covers all that feeds a plan, but for files, which the stamp watches."""
    manifest, env = session.project.manifest, session.env
    settings = {
        key: item for key, item in session.settings.items() if manifest.specs[key].shapes_build
    }
    parts = (
        (__version__, __file__, sys.executable, system.cache_dir(env)),
        (session.project.entry, session.folder, session.profile._replace(layers=())),
        (manifest.layout, manifest.make, manifest.defines),
        (manifest.constraints, manifest.settings.get("parts")),
        (settings, bool(session.settings.text("ccache.remote"))),
        (session.defines, session.request.compile_only),
        [env.get(name) for name in CONSULTED],
        gpu.fingerprint(env) if session.settings.on("cuda") else None,
    )
    return short_digest(repr(parts))


def _with_current_targets(session: Session, stamp: Stamp) -> Stamp:
    description = cmake_targets.latest_description(session.folder)
    if description != stamp.description:
        targets = cmake_targets.read_targets(session.folder, description, stamp.config)
        stamp = stamp._replace(description=description, targets=targets)
        write_stamp(session.folder.stamp, stamp)
    return stamp


def _configured(session: Session, *, afresh: bool = False) -> tuple[Stamp, int]:
    request = _request_digest(session)
    stamp = None if afresh else read_stamp(session.folder.stamp)
    if stamp and stamp.holds_for(request) and (stamp.make or cmake.is_configured(session.folder)):
        return stamp, 0
    from buildtool.workflows.configure import configure

    return configure(session, request, stamp)


def _unknown(stamp: Stamp, targets: Sequence[str]) -> list[str]:
    return [name for name in targets if name not in (*stamp.targets, *cmake.STANDARD_TARGETS)]


def _drop_unreadable_dependencies(session: Session) -> None:
    """Ninja learns of headers from cl.exe's output, and stops at a name with `?` in it."""
    record = session.folder.path / ".ninja_deps"
    if not system.tools_can_print(session.source) and record.is_file():
        record.unlink()
        session.reporter.note(
            f"rebuilding everything: cl.exe cannot name the headers in {session.source}; "
            "move the project to an ASCII path for quick rebuilds"
        )


def _with_cmake(session: Session, stamp: Stamp, targets: Sequence[str], compiles: bool) -> Stamp:
    folder = session.folder
    if session.copies:
        from buildtool.drivers import mirror

        mirror.refresh(session.project.root, session.project.build_root, folder)
    stamp = _with_current_targets(session, stamp)
    if (not compiles or _unknown(stamp, targets)) and cmake_targets.is_outdated(folder):
        stamp = _with_current_targets(session, _configured(session, afresh=True)[0])
    for name in _unknown(stamp, targets):
        raise UsageError(f"there is no target '{name}'", suggestion(name, stamp.targets))
    if compiles:
        _drop_unreadable_dependencies(session)
        command = partial(cmake.build_command, stamp.cmake, folder, stamp.config, targets=targets)
        for line in run_build(session, stamp, command).splitlines():
            if line and not is_progress(line) and not line.startswith(_CHATTER):
                session.reporter.output(line)
    return _with_current_targets(session, stamp) if compiles else stamp


def _with_make(session: Session, stamp: Stamp, targets: Sequence[str], compiles: bool) -> Stamp:
    from buildtool.workflows.make_project import build_with_make, refreshed

    stamp = refreshed(session, stamp)
    return build_with_make(session, stamp, targets) if compiles else stamp


def build_held(
    session: Session, targets: Sequence[str] = (), *, configure_only: bool = False
) -> tuple[BuildResult, Stamp]:
    """Build in a folder that the caller holds."""
    stamp, downloaded = _configured(session)
    stamp = (_with_make if stamp.make else _with_cmake)(session, stamp, targets, not configure_only)
    artifacts = {
        name: Path(target.artifact)
        for name, target in ({} if configure_only else stamp.targets).items()
        if (not targets or stamp.make or {name, "all"} & set(targets))
        and os.path.isfile(target.artifact)
    }
    result = BuildResult(
        session.profile.name, session.folder.path, artifacts, downloaded, sorted(stamp.targets)
    )
    return result, stamp


def build(
    request: Request | None = None, targets: Sequence[str] = (), *, configure_only: bool = False
) -> BuildResult:
    """Fetch what is needed, configure, and build `targets`, or all of them."""
    session = open_session(request or Request())
    targets = [targets] if isinstance(targets, str) else targets
    check_constraints(session, targets)
    with holding(session.folder, session.reporter):
        return build_held(session, targets, configure_only=configure_only)[0]
