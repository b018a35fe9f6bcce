"""Choose and prepare the toolchain for the programs in buildtool's own wheel, as `build` would."""

from __future__ import annotations

import posixpath
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool.config.settings import DEFAULT, Assignment
from buildtool.drivers import cmake, staging
from buildtool.drivers.toolchain_file import quoted
from buildtool.errors import UsageError
from buildtool.files import write_atomic
from buildtool.host import resources, system
from buildtool.host.conventions import conventions
from buildtool.pipeline.provide import provide
from buildtool.pipeline.request import Request
from buildtool.pipeline.resolve import resolve
from buildtool.pipeline.session import Session
from buildtool.progress import Reporter
from buildtool.record.build_info import write_build_info
from buildtool.record.installation import INFO_NAME, PROGRAMS_IN_WHEEL
from buildtool.record.layout import BuildFolder
from buildtool.sdk import catalog
from buildtool.sdk.runtime import RuntimeWheel, parts_loaded_by
from buildtool.toolchain.assemble import Toolchain
from buildtool.toolchain.compiler import NoCompilerError
from buildtool.toolchain.jobs import choose_jobs
from buildtool.toolchain.plan import Plan, Wanted, make_plan, wheels_to_require
from buildtool.toolchain.variables import INSTALL_VARIABLES, Changes

NO_PROGRAMS = "none"
_TO_FETCH = (
    "conan>=2.20,<3",
    "zstandard",
    "pyyaml",
    "wheel>=0.42",
    "requests>=2.32.3",
    "truststore>=0.10",
    "backports.tarfile>=1.2; python_full_version < '3.11.5'",
)
# The first install rule. It sends all under DESTDIR, where only the prefix leads to the wheel.
_STAGING = """
install(CODE [==[
  if(NOT DEFINED ENV{DESTDIR})
    set(ENV{DESTDIR} %s)
    get_filename_component(buildtool_parent "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}" DIRECTORY)
    file(MAKE_DIRECTORY "${buildtool_parent}" "${CMAKE_INSTALL_PREFIX}")
    file(CREATE_LINK "${CMAKE_INSTALL_PREFIX}" "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}" SYMBOLIC)
  endif()
]==] ALL_COMPONENTS)
"""


class Choice(NamedTuple):
    """The toolchain that a wheel is to be built with, and the Python packages that fetch it."""

    session: Session
    wanted: Wanted
    requirements: tuple[str, ...]


def choose(
    profile: str | None, default_profile: str, settings: Mapping[str, str], reporter: Reporter
) -> Choice | None:
    """Plan the toolchain. Return None if no programs are wanted, or there is no compiler."""
    if profile == NO_PROGRAMS:
        if settings:
            raise UsageError(
                f"-C {next(iter(settings))} has no effect with profile=none", "leave one out"
            )
        return None
    given = [Assignment(key, value, "-C") for key, value in settings.items()]
    session = resolve(
        Request(profile=profile or default_profile, settings=given, reporter=reporter)
    )
    asked = bool(profile or settings) or session.settings["compiler"].origin != DEFAULT
    # The wheel requires NVIDIA's libraries, so its build needs only their headers.
    wanted = session.wanted()._replace(may_fetch_compiler=asked, compile_only=True)
    try:
        plan = make_plan(wanted)
    except NoCompilerError:
        if asked:
            raise
        reporter.warn("no C++ compiler was found: installing the front end alone")
        return None
    return Choice(session, wanted, _TO_FETCH if plan.sdk else ())


class Prepared(NamedTuple):
    """A toolchain that is ready, with scikit-build-core's settings and CMake's environment."""

    config: dict[str, str | list[str]]
    env: dict[str, str]
    toolchain: Toolchain
    wheels: list[RuntimeWheel]


def _nvidia_libraries(plan: Plan) -> tuple[list[RuntimeWheel], list[str]]:
    """The wheels that the programs may need, and the folders to look in, from the programs'."""
    if plan.sdk is None or plan.cuda is None:
        return [], []
    wanted, toolkit = plan.wanted, plan.cuda.toolkit
    if toolkit.installed and wanted.settings.text("sdk.source") == "system":
        return [], list(map(str, toolkit.installed.library_dirs))
    parts = [part.name for part in plan.sdk.parts if part.name in catalog.parts()]
    wheels = wheels_to_require(wanted, parts, toolkit.release)
    endings = ("bin", "bin/x86_64") if system.LIBRARIES_BESIDE_PROGRAMS else ("lib",)
    folders = (f"../../{wheel.folder}/{ending}" for wheel in wheels for ending in endings)
    return wheels, list(dict.fromkeys(folders))


def _install_rules(folder: BuildFolder, plan: Plan, libraries: Sequence[str]) -> str:
    """Return CMake rules that install the build's record and lead programs to their libraries."""
    files = [folder.state / INFO_NAME]
    write_build_info(files[0], plan)
    if system.LIBRARIES_BESIDE_PROGRAMS:
        files.append(folder.state / "libraries.txt")
        write_atomic(files[1], "\n".join(libraries))
    run_paths = " ".join(quoted(posixpath.join("$ORIGIN", text)) for text in libraries)
    return (
        f"install(FILES {' '.join(map(quoted, files))} DESTINATION {PROGRAMS_IN_WHEEL})\n"
        f"list(APPEND CMAKE_INSTALL_RPATH {run_paths})\n"
    )


def prepare(choice: Choice, scratch: Path) -> Prepared:
    """Get the toolchain for a build under `scratch`."""
    folder = BuildFolder(scratch / "build")
    session = choice.session._replace(folder=folder)
    toolchain = provide(session, make_plan(choice.wanted)).toolchain
    plan = toolchain.plan
    wheels, libraries = _nvidia_libraries(plan)
    extras = folder.state / "wheel.cmake"
    # CMake's manual rules out DESTDIR on Windows.
    staged = _STAGING % quoted(scratch / "destdir") if conventions().has_symlinks else ""
    write_atomic(extras, staged + _install_rules(folder, plan, libraries))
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
    env = {"CMAKE_BUILD_PARALLEL_LEVEL": str(jobs.compilers)} | env
    return Prepared(config, Changes(drop=INSTALL_VARIABLES).apply(env), toolchain, wheels)


def installed_outside(scratch: Path) -> list[str]:
    """Name the files that the project installs outside its prefix, which a wheel cannot hold."""
    destdir = scratch / "destdir"
    files = (path for path in staging.files_under(destdir) if not path.is_symlink())
    return sorted(staging.real_path(destdir, path) for path in files)


def finish(prepared: Prepared, path: Path, scratch: Path) -> None:
    """Free the built wheel from the store: it requires NVIDIA's libraries, and holds others."""
    sdk = prepared.toolchain.sdk
    if sdk is None:
        return
    from buildtool.packing.bundle import Sources, bundle
    from buildtool.wheels.unpacked import unpack

    wheel = unpack(path, scratch / "wheel")
    programs = wheel.root / PROGRAMS_IN_WHEEL
    into = programs.with_name(system.SHARED_LIBRARY_FOLDER)
    left = bundle(programs, into, Sources(sdk.runtime_dirs, None, {}), everything=False)
    parts = parts_loaded_by(left.nvidia)
    wheel.require([each.requirement for each in prepared.wheels if each.part in parts])
    shutil.move(wheel.pack(scratch / "packed"), path)
