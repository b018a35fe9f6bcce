"""Test a package: where it was made, or on another machine with no compiler and no sources."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool.config.manifest import DEFAULT_SUITE
from buildtool.drivers import ctest
from buildtool.drivers.packed_tests import LEFT_BEHIND, write_test_file
from buildtool.drivers.step import Step
from buildtool.errors import MissingError, UsageError, suggestion
from buildtool.files import remove_tree, write_if_changed
from buildtool.host import system
from buildtool.locking import locked
from buildtool.progress import Reporter
from buildtool.record import archive
from buildtool.record.layout import BuildFolder
from buildtool.record.package import Description, read_description
from buildtool.record.results import TestResult, write_results
from buildtool.report.junit import write_junit
from buildtool.sdk.runtime import folders_holding
from buildtool.toolchain.environment import Changes
from buildtool.toolchain.generator import choose_cmake
from buildtool.workflows.build import BuildResult
from buildtool.workflows.request import Request
from buildtool.workflows.session import with_chosen_gpus
from buildtool.workflows.test import TestRun, check_timeout
from buildtool.workflows.verdicts import DRIVER_LIBRARIES, judge


class Unpacked(NamedTuple):
    """A package whose files have been checked, in `place`/package."""

    place: Path
    description: Description

    @property
    def root(self) -> Path:
        return self.place / "package"

    @property
    def log(self) -> Path:
        return BuildFolder(self.place).log


def unpack(path: Path, place: Path) -> Unpacked:
    remove_tree(place)
    archive.unpack(path, place / "package")
    return Unpacked(place, read_description(place / "package"))


def run_suite(
    package: Unpacked,
    suite: str,
    cmake: Path,
    env: Mapping[str, str],
    reporter: Reporter,
    *,
    emulator: Sequence[str] = (),
    timeout: float | None = None,
    ctest_arguments: Sequence[str] = (),
) -> list[TestResult]:
    described, place = package.description, package.place
    chosen = described.suites[suite]
    write_test_file(described.tests, place, package.root, cmake, emulator)
    report = place / "ctest.xml"
    command = ctest.test_command(cmake, place, "Release", report, chosen.labels, timeout)
    step = Step(
        "testing the package", [*command, *ctest_arguments], {**env, **chosen.env}, package.log
    )
    left = {test.name for test in described.tests if list(test.command) == LEFT_BEHIND}
    why = "not packed: it needs the source folder; give it a command that names its files"
    tests = ctest.run_tests(step, report, reporter)
    return [test._replace(reason=why) if test.name in left else test for test in tests]


def _check(path: Path, described: Description, suite: str) -> None:
    if described.platform != system.platform():
        raise MissingError(
            f"{path} is for {described.platform}, and this is {system.platform()}",
            "test it on such a machine",
        )
    if suite not in described.suites:
        raise UsageError(
            f"{path} has no suite '{suite}'; those that need assets are not packed",
            suggestion(suite, described.suites),
        )


def _check_libraries(path: Path, described: Description, tests: Sequence[TestResult]) -> None:
    failures = "\n".join(test.output for test in tests if test.status == "failed")
    for name in described.libraries:
        if f"{name}: cannot open" in failures:
            install = f"python -m pip install {' '.join(described.requirements)}"
            raise MissingError(
                f"{path} needs {name}, which is not on this machine",
                f"run `{install}`, or make the package with --bundle",
            )


def test_package(
    request: Request | None,
    path: str | Path,
    suite: str = DEFAULT_SUITE,
    *,
    junit: str | Path | None = None,
    timeout: float | None = None,
    require_gpu: bool = False,
    ctest_arguments: Sequence[str] = (),
) -> TestRun:
    """As `test`, for an archive. It is unpacked under build/packages in the request's folder."""
    request, path = request or Request(), Path(path)
    if request.profile or request.assignments or request.defines or request.compile_only:
        raise UsageError("a package is already built", "leave out profiles, settings and -D")
    check_timeout(timeout)
    env = with_chosen_gpus(request)
    parent = Path(request.directory).absolute() / "build" / "packages"
    name = re.sub(r"(?i)(\.tar\.gz|\.zip)$", "", path.name).strip(".") or "package"
    with locked(parent / f"{name}.lock", name, request.reporter):
        write_if_changed(parent / ".gitignore", "*\n")
        package = unpack(path, parent / name)
        described = package.description
        _check(path, described, suite)
        folders = list(map(str, folders_holding(described.libraries, env)))
        tests = run_suite(
            package,
            suite,
            choose_cmake(env).path,
            Changes(prepend={system.LIBRARY_PATH_VARIABLE: folders}).apply(env),
            request.reporter,
            timeout=timeout,
            ctest_arguments=ctest_arguments,
        )
        _check_libraries(path, described, tests)
        tests = judge(tests, DRIVER_LIBRARIES, env, require_gpu)
        results = BuildFolder(package.place).results(suite)
        write_results(results, suite, BuildFolder(package.root).build_info, tests, env)
    if junit is not None:
        write_junit(Path(junit), {f"{name}.{suite}": tests})
    programs = (file for file in sorted(package.root.glob("bin/*")) if os.access(file, os.X_OK))
    artifacts = {file.name.removesuffix(".exe"): file for file in programs}
    built = BuildResult(described.profile, package.root, artifacts, 0, sorted(artifacts))
    return TestRun(built, tests, results, package.log)
