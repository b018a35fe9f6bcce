"""From a requirement to a finished wheel."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool.drivers.git import network_variables
from buildtool.host.python import Interpreter, find_interpreter
from buildtool.host.tools import version_text
from buildtool.pipeline.request import Request
from buildtool.pipeline.user_env import usable, without_our_tools
from buildtool.record.layout import BuildFolder
from buildtool.wheels import store
from buildtool.wheels.build_env import make_build_environment
from buildtool.wheels.building import Build, build_wheel
from buildtool.wheels.finishing import finish
from buildtool.wheels.key import wheel_key
from buildtool.wheels.package import parse_requirements, read_package
from buildtool.wheels.pip import Runner, pip_environment
from buildtool.wheels.planning import open_package, plan_package
from buildtool.wheels.requirement import Asked
from buildtool.wheels.sources import get_sources
from buildtool.wheels.store import BuiltWheel
from buildtool.wheels.switches import choose_switches


class Options(NamedTuple):
    """These say how a wheel is to be made, beyond the flags that all commands share."""

    portable: bool  # for other machines, and not for this one alone
    rebuild: bool  # even if the store has the wheel
    build_with: Sequence[str]  # requirements of the build that the package does not declare


def choose_python(request: Request, named: str | Path | None) -> Interpreter:
    """Find the Python that the command is for, and tell the user."""
    python = find_interpreter(named, without_our_tools(request.env))
    version = version_text(python.version)
    request.reporter.note(f"using Python {version} in {python.prefix}: {python.origin}")
    return python


def runner_for(request: Request, python: Path, log: Path) -> Runner:
    """Return a runner of pip for that Python, in the user's own environment."""
    env = without_our_tools(usable(request.env))
    env |= network_variables(env, request.offline)
    return Runner(python, pip_environment(env, request.offline), log, request.reporter)


def make_wheel(request: Request, asked: Asked, python: Interpreter, options: Options) -> BuiltWheel:
    """Build a package's wheel for this Python, or find the same one in the store."""
    added = parse_requirements(options.build_with, "--build-with")
    with store.work_folder(
        str(asked.folder or asked.for_pip), request.env, request.reporter
    ) as work:
        environment = make_build_environment(python, work.path / "env", request.env)
        runner = runner_for(request, environment.python, work.log)
        sources = get_sources(asked, work.sources, runner, request.offline)
        name = asked.name or (asked.folder.name if asked.folder else "the-package")
        package = read_package(sources.root, name, asked.text)
        package = package._replace(build_requires=(*package.build_requires, *added))

        session = open_package(request, package, BuildFolder(work.path / "tools"))
        plan = plan_package(session, package, python, options.portable)
        switches = choose_switches(
            package, session.defines, session.env, cuda=bool(plan.cuda), portable=options.portable
        )
        build = Build(session, plan, package, switches, environment, work, options.portable)

        key = wheel_key(build, sources.digest)
        if not options.rebuild and (wheel := store.find_wheel(key, request.env)):
            request.reporter.note(
                f"{package.name} was built before in the same way: reusing it (--rebuild does not)"
            )
        else:
            built, toolchain = build_wheel(build, runner)
            wheel = store.keep_wheel(key, finish(build, built, toolchain), request.env)
    for warning in wheel.warnings:
        request.reporter.warn(warning)
    return wheel
