"""Say what a build would do, and why. Nothing is fetched or built."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from buildtool import process
from buildtool.config.building import MAKE
from buildtool.drivers import cmake, make
from buildtool.host import resources
from buildtool.record.build_info import describe_settings, describe_toolchain
from buildtool.toolchain.jobs import choose_jobs
from buildtool.toolchain.plan import Plan, make_plan
from buildtool.workflows.request import Request
from buildtool.workflows.session import Session, check_constraints, open_session


class Overview(NamedTuple):
    """`download_bytes` is what a build would fetch. `commands` are shell lines without secrets."""

    profile: str
    project: Path
    build_dir: Path
    settings: Mapping[str, Mapping[str, Any]]
    toolchain: Mapping[str, Any]
    download_bytes: int
    commands: Sequence[str]


def _commands(session: Session, plan: Plan, jobs: int) -> list[list[str]]:
    if session.project.system == MAKE:
        options = session.project.manifest.make
        command, _ = make.invocation(plan, session.env, session.defines)
        return [make.build_command(command, jobs if options.parallel else 1, options.targets)]
    config = cmake.configuration_name(plan)
    return [
        cmake.configure_command(plan, session.source, session.folder, session.defines),
        cmake.build_command(str(plan.cmake.path), session.folder, config, jobs, ()),
    ]


def show(request: Request | None = None) -> Overview:
    """Every setting with its origin, every choice with its reason, and the commands."""
    session = open_session(request or Request())
    check_constraints(session, ())
    plan = make_plan(session.wanted())
    for warning in plan.warnings:
        session.reporter.warn(warning)
    jobs = choose_jobs(resources.available(), len(plan.architectures), session.request.jobs)
    toolchain = describe_toolchain(plan)
    toolchain.update(jobs=jobs.compilers, nvcc_threads=jobs.nvcc_threads)
    toolchain["reasons"]["jobs"] = jobs.reason
    commands = _commands(session, plan, jobs.compilers)
    return Overview(
        profile=session.profile.name,
        project=session.project.root,
        build_dir=session.folder.path,
        settings=describe_settings(session.settings),
        toolchain=toolchain,
        download_bytes=plan.sdk.download_bytes if plan.sdk else 0,
        commands=[process.command_line(command) for command in commands],
    )
