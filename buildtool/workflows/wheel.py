"""Choose and prepare the toolchain for the programs in a wheel, as `build` would."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from buildtool.config.settings import DEFAULT, Assignment
from buildtool.drivers import cmake
from buildtool.drivers.toolchain_file import quoted, toolchain_text
from buildtool.errors import UsageError
from buildtool.files import write_atomic
from buildtool.host import resources
from buildtool.progress import Reporter
from buildtool.record.build_info import write_build_info
from buildtool.record.installation import INFO_NAME, PROGRAMS_IN_WHEEL
from buildtool.record.layout import BuildFolder
from buildtool.toolchain.compiler import NoCompilerError
from buildtool.toolchain.jobs import choose_jobs
from buildtool.toolchain.plan import Wanted, make_plan
from buildtool.workflows.request import Request
from buildtool.workflows.session import Session, check_constraints, open_session
from buildtool.workflows.toolchain import working_toolchain

NO_PROGRAMS = "none"
_TO_FETCH = ("conan>=2.20,<3", "zstandard")


class Choice(NamedTuple):
    """`requirements` are the Python packages that providing this toolchain needs."""

    session: Session
    wanted: Wanted
    requirements: tuple[str, ...]


def choose(
    profile: str | None, default_profile: str, settings: Mapping[str, str], reporter: Reporter
) -> Choice | None:
    """None stands for a wheel without programs: asked for, or for lack of any compiler."""
    if profile == NO_PROGRAMS:
        if settings:
            raise UsageError(
                f"-C {next(iter(settings))} has no effect with profile=none", "leave one out"
            )
        return None
    given = [Assignment(key, value, "-C") for key, value in settings.items()]
    session = open_session(
        Request(profile=profile or default_profile, settings=given, reporter=reporter)
    )
    check_constraints(session, ())
    asked = bool(profile or settings) or session.settings["compiler"].origin != DEFAULT
    wanted = session.wanted()._replace(may_fetch_compiler=asked)
    try:
        plan = make_plan(wanted)
    except NoCompilerError:
        if asked:
            raise
        reporter.warn("no C++ compiler was found: installing the front end alone")
        return None
    return Choice(session, wanted, _TO_FETCH if plan.sdk else ())


def prepare(choice: Choice, scratch: Path) -> tuple[dict[str, str | list[str]], dict[str, str]]:
    """scikit-build-core's settings and CMake's environment, for a build under `scratch`."""
    folder = BuildFolder(scratch / "build")
    session = choice.session._replace(folder=folder)
    toolchain = working_toolchain(session, choice.wanted)
    plan = toolchain.plan
    info = folder.state / INFO_NAME
    write_build_info(info, plan)
    write_atomic(folder.toolchain_file, toolchain_text(toolchain, folder.path))
    # What only an installed copy needs: its record, and libraries that outlive the build folder.
    extras = folder.state / "wheel.cmake"
    libraries = [path.resolve() for path in toolchain.sdk.runtime_dirs] if toolchain.sdk else []
    write_atomic(
        extras,
        f"install(FILES {quoted(info)} DESTINATION {PROGRAMS_IN_WHEEL})\n"
        f"set(CMAKE_INSTALL_RPATH {' '.join(map(quoted, libraries))})\n",
    )
    defines = {
        **cmake.project_defines(plan),
        "BUILD_TESTING": "OFF",
        "CMAKE_INSTALL_BINDIR": PROGRAMS_IN_WHEEL,
        "CMAKE_MAKE_PROGRAM": plan.generator.program.as_posix(),
        "CMAKE_PROJECT_INCLUDE": extras.as_posix(),
        "CMAKE_TOOLCHAIN_FILE": folder.toolchain_file.as_posix(),
    }
    config: dict[str, str | list[str]] = {
        "build-dir": str(folder.path).replace("{", "{{").replace("}", "}}"),
        "cmake.build-type": cmake.configuration_name(plan),
        **{f"cmake.define.{name}": value for name, value in defines.items()},
    }
    jobs = choose_jobs(resources.available(), len(plan.architectures), None)
    env = toolchain.build_env.apply(session.env) | {
        "CC": str(toolchain.cc or toolchain.cxx),
        "CXX": str(toolchain.cxx),
        "CMAKE_EXECUTABLE": str(plan.cmake.path),
        "CMAKE_GENERATOR": plan.generator.title,
    }
    return config, {"CMAKE_BUILD_PARALLEL_LEVEL": str(jobs.compilers)} | env
