"""Build a project."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool import __version__
from buildtool.drivers import cmake, cmake_targets
from buildtool.drivers.step import Step, is_progress, run_step
from buildtool.errors import UsageError, suggestion
from buildtool.files import short_digest
from buildtool.host import gpu, resources, system
from buildtool.record.stamp import Stamp, read_stamp, write_stamp
from buildtool.toolchain.environment import CONSULTED
from buildtool.toolchain.jobs import Jobs, choose_jobs
from buildtool.workflows.request import Request
from buildtool.workflows.session import Session, check_constraints, holding, open_session

# How gcc, clang, nvcc, a shell, Ninja and MSVC each report a compiler that ran out of memory.
_KILLED = (
    r"(?m)Killed signal terminated program|unable to execute command: Killed|died due to signal 9"
    r"|(?:^|: |[0-9] )Killed\b|FAILED: \[code=137\]|out of memory allocating|error C1060"
    r"|virtual memory exhausted"
)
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
        (session.project.root, session.folder, session.profile._replace(layers=())),
        (manifest.defines, manifest.constraints, manifest.settings.get("parts")),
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
    downloaded = 0
    if not (stamp and stamp.holds_for(request) and cmake.is_configured(session.folder)):
        from buildtool.workflows.configure import configure

        stamp, downloaded = configure(session, request, stamp)
    return _with_current_targets(session, stamp), downloaded


def _unknown(stamp: Stamp, targets: Sequence[str]) -> list[str]:
    return [name for name in targets if name not in (*stamp.targets, *cmake.STANDARD_TARGETS)]


def _build_environment(session: Session, stamp: Stamp, jobs: Jobs) -> dict[str, str]:
    env = stamp.build_env.apply(session.env) | {"NINJA_STATUS": "[%f/%t] "}
    if remote := session.settings.text("ccache.remote"):
        env["CCACHE_REMOTE_STORAGE"] = remote
    if jobs.nvcc_threads > 1:
        # Not on the command line, where the machine's size would decide cache hits and rebuilds.
        env["NVCC_PREPEND_FLAGS"] = (
            f"--threads {jobs.nvcc_threads} {env.get('NVCC_PREPEND_FLAGS', '')}"
        )
    return env


def _compile(session: Session, stamp: Stamp, targets: Sequence[str]) -> None:
    folder, reporter = session.folder, session.reporter
    jobs = choose_jobs(resources.available(), len(stamp.architectures), session.request.jobs)
    while True:
        command = cmake.build_command(stamp.cmake, folder, stamp.config, jobs.compilers, targets)
        step = Step("building", command, _build_environment(session, stamp, jobs), folder.log)
        outcome = run_step(step, reporter)
        if outcome.ok:
            break
        error = step.failure(outcome)
        if not re.search(_KILLED, outcome.output):
            raise error
        killed = "a compiler was killed, most likely for lack of memory"
        if jobs.compilers * jobs.nvcc_threads == 1:
            error.cause = f"{killed}, even with one job"
            error.cure = "free some memory, raise the container's limit, or add swap"
            raise error
        jobs = Jobs(max(1, jobs.compilers // 2), 1, jobs.reason)
        reporter.warn(f"{killed}: retrying with -j {jobs.compilers}")
    for line in outcome.output.splitlines():
        if line and not is_progress(line) and not line.startswith(_CHATTER):
            reporter.output(line)


def build_held(
    session: Session, targets: Sequence[str] = (), *, configure_only: bool = False
) -> tuple[BuildResult, Stamp]:
    """Build in a folder that the caller holds."""
    stamp, downloaded = _configured(session)
    if (configure_only or _unknown(stamp, targets)) and cmake_targets.is_outdated(session.folder):
        stamp, _ = _configured(session, afresh=True)
    for name in _unknown(stamp, targets):
        raise UsageError(f"there is no target '{name}'", suggestion(name, stamp.targets))
    artifacts = {}
    if not configure_only:
        _compile(session, stamp, targets)
        stamp = _with_current_targets(session, stamp)
        artifacts = {
            name: Path(target.artifact)
            for name, target in stamp.targets.items()
            if (not targets or {name, "all"} & set(targets)) and os.path.isfile(target.artifact)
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
