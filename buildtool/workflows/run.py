"""Build a program, then run it with the right libraries and assets."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from buildtool import process
from buildtool.config.run_rules import given_flags
from buildtool.drivers import mpi
from buildtool.errors import MissingError, UsageError, suggestion
from buildtool.host.memo import file_state
from buildtool.pipeline.first_use import FirstUse
from buildtool.pipeline.outcome import AfterBuild, BuildResult
from buildtool.pipeline.request import Request
from buildtool.pipeline.resolve import check_constraints, open_session
from buildtool.pipeline.run_environment import run_environment
from buildtool.pipeline.session import Session
from buildtool.pipeline.stages import run_pipeline
from buildtool.record.stamp import Stamp, read_stamp

_NEED_NO_DATA = {"--help", "--version"}


class Launch(NamedTuple):
    """A built program, ready to start."""

    build: BuildResult
    argv: Sequence[str]
    env: Mapping[str, str]


class _Ran(NamedTuple):
    build: BuildResult
    status: int


class RunResult(_Ran, AfterBuild):
    """A program's build, and its exit status, which is 128 plus a signal that ended it."""


def _with_assets(session: Session, target: str, arguments: Sequence[str]) -> list[str]:
    """Add the flags that were left out, and replace the names of files that only the store has."""
    if _NEED_NO_DATA & set(arguments):
        return list(arguments)
    given = given_flags(arguments)
    defaults: dict[str, str] = {}
    files: dict[str, str] = {}
    for rule in session.project.manifest.run:
        if rule.applies(target, given):
            defaults |= {flag: text for flag, text in rule.defaults.items() if flag not in given}
            files |= {
                name: text
                for name, text in rule.files.items()
                if name in arguments and not os.path.exists(name)
            }
    paths = session.assets().expand(defaults | files)
    for name, path in paths.items():
        session.reporter.remind(f"using {path} for {name}")
    supplied = [word for flag in defaults for word in (flag, paths[flag])]
    return [*(paths[word] if word in files else word for word in arguments), *supplied]


def _states(stamp: Stamp | None) -> dict[str, str]:
    """Return a text for each program and library that exists, which changes when it is built."""
    paths = {name: item.artifact for name, item in stamp.targets.items()} if stamp else {}
    return {name: file_state(path) for name, path in paths.items() if os.path.isfile(path)}


def prepare_launch(session: Session, target: str, arguments: Sequence[str]) -> Launch:
    if session.request.compile_only:
        raise UsageError("--compile-only runs nothing", "leave it out to run a program")
    check_constraints(session, [target])
    before = _states(read_stamp(session.folder.stamp))
    built, stamp = run_pipeline(session, [target])
    if changed := [name for name, state in _states(stamp).items() if state != before.get(name)]:
        session.reporter.note(f"built {target if target in changed else changed[0]}")
    programs = [name for name, item in stamp.targets.items() if item.kind == "executable"]
    if target not in programs:
        raise UsageError(f"target '{target}' is not a program", suggestion(target, programs))
    if stamp.emulator:
        from buildtool.toolchain.cross import require_emulator

        require_emulator(stamp.emulator)
    argv = [
        *stamp.emulator,
        str(built.artifacts[target]),
        *_with_assets(session, target, arguments),
    ]
    return Launch(built, argv, run_environment(session, stamp, session.env))


def _toolkit_tool(session: Session, name: str, env: Mapping[str, str]) -> str:
    """Take a program that is not on PATH from the build's toolkit, which may first fetch it."""
    if shutil.which(name, path=env.get("PATH", "")) or os.path.dirname(name):
        return name
    return FirstUse(session.workspace).tool(name) or name


def run(
    request: Request | None,
    target: str,
    arguments: Sequence[str] = (),
    *,
    under: Sequence[str] = (),
    ranks: int | None = None,
    hosts: Sequence[str] = (),
    stdout_to_stderr: bool = False,
) -> RunResult:
    """Build a program, then run it in this process's folder and with its streams.

    `under` is a command to run it in. With `ranks` or `hosts`, mpirun or srun starts it.
    """
    session = open_session(request or Request())
    if (ranks not in (None, 1) or len(hosts) > 1) and not session.settings.on("mpi"):
        raise UsageError(
            f"several ranks need MPI, but {session.settings.cite('mpi')}", "add --set mpi=true"
        )
    launch = prepare_launch(session, target, arguments)
    under = [*(_toolkit_tool(session, word, launch.env) for word in under[:1]), *under[1:]]
    launcher = mpi.launcher(ranks, hosts, launch.env)
    argv, env = [*launcher.words, *under, *launch.argv], {**launch.env, **launcher.env}
    session.reporter.detail(f"$ {process.command_line(argv)}")
    status = process.interact(
        argv, env=env, stdout_to_stderr=stdout_to_stderr, stop_ranks_first=launcher.stop_ranks_first
    )
    if status:
        from buildtool.host import dlls

        if cause := dlls.why_not_started(launch.build.artifacts[target], status, env):
            raise MissingError(cause, "put its folder on PATH, or the DLL beside the program")
    return RunResult(launch.build, status)
