"""Build, then run one of the project's test suites."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool.config import template
from buildtool.config.building import SmokeTest
from buildtool.config.manifest import DEFAULT_SUITE, Suite
from buildtool.drivers import ctest
from buildtool.drivers.step import Step
from buildtool.drivers.test_list import Listed, write_tests
from buildtool.errors import MissingError, UsageError
from buildtool.host.gpu import find_gpus
from buildtool.record.results import TestResult, write_results
from buildtool.record.stamp import Stamp
from buildtool.report.junit import write_junit
from buildtool.toolchain.cross import require_emulator
from buildtool.workflows.build import BuildResult, build_held
from buildtool.workflows.missing_dlls import name_missing_dlls
from buildtool.workflows.request import Request
from buildtool.workflows.session import Session, check_constraints, holding, open_session
from buildtool.workflows.steps import explaining
from buildtool.workflows.verdicts import judge


class TestRun(NamedTuple):
    """`results` is the file that records it, and `log` the one with all output."""

    build: BuildResult
    tests: Sequence[TestResult]
    results: Path
    log: Path

    def _count(self, status: str) -> int:
        return sum(test.status == status for test in self.tests)

    @property
    def passed(self) -> int:
        return self._count("passed")

    @property
    def failed(self) -> int:
        return self._count("failed")

    @property
    def skipped(self) -> int:
        return self._count("skipped")

    @property
    def ok(self) -> bool:
        """Nothing failed, and something ran."""
        return self.passed > 0 and self.failed == 0


def _listed(session: Session, stamp: Stamp, name: str, test: SmokeTest) -> Listed:
    cwd = session.source if stamp.make else session.folder.path
    if test.make:
        return Listed(name, [*stamp.make, *test.make], cwd, test.labels)
    values = {"python": sys.executable, "project": str(session.project.root)}
    named = {key for word in test.command for key in template.names_in(word)} - values.keys()
    values |= session.assets().expand({key: f"{{{key}}}" for key in named})
    program, *arguments = (template.expand(word, values.__getitem__) for word in test.command)
    if program in stamp.targets and stamp.targets[program].kind == "executable":
        program = stamp.targets[program].artifact
    elif (cwd / program).is_file():
        program = os.path.normpath(cwd / program)
    return Listed(name, [program, *arguments], cwd, test.labels)


def test_directory(session: Session, stamp: Stamp) -> Path:
    """CMake's own, if that has all the tests. A Makefile's is its `check` or `test` target."""
    folder, tests = session.folder, session.project.manifest.tests
    if not (tests or stamp.make or stamp.emulator):
        return folder.path
    if not tests:
        usual = [goal for goal in ("check", "test") if goal in stamp.rules][:1]
        tests = {f"make-{goal}": SmokeTest(make=(goal,), labels=("smoke",)) for goal in usual}
    write_tests(
        folder.state / "tests",
        [_listed(session, stamp, name, test) for name, test in tests.items()],
        None if stamp.make else folder.path,
        stamp.emulator,
        [target.artifact for target in stamp.targets.values() if target.kind == "executable"],
    )
    return folder.state / "tests"


def _run_ctest(
    session: Session, stamp: Stamp, suite: Suite, timeout: float | None, extra: Sequence[str]
) -> list[TestResult]:
    folder = session.folder
    require_emulator(stamp.emulator)
    report, test_dir = folder.state / "ctest.xml", test_directory(session, stamp)
    env = stamp.run_env.apply(session.step_env(stamp.build_env))
    env |= session.assets().expand(suite.env)
    command = ctest.test_command(
        Path(stamp.cmake),
        test_dir,
        stamp.config,
        report,
        suite.labels,
        timeout,
    )
    step = Step("testing", [*command, *extra], env, folder.log)
    with explaining(session):
        tests = ctest.run_tests(step, report, session.reporter)
    return name_missing_dlls(tests, stamp, test_dir, env)


def test_held(
    session: Session,
    built: BuildResult,
    stamp: Stamp,
    suite: str,
    *,
    timeout: float | None = None,
    require_gpu: bool = False,
    ctest_arguments: Sequence[str] = (),
) -> TestRun:
    """Test and record a finished build, in a folder that the caller holds."""
    folder = session.folder
    chosen = session.project.manifest.suite(suite)
    tests = _run_ctest(session, stamp, chosen, timeout, ctest_arguments)
    tests = judge(tests, stamp.absent_libraries, session.env, require_gpu)
    if any(test.status == "failed" for test in tests):
        from buildtool.workflows.failure import explain_test

        tests = [explain_test(session, test) for test in tests]
    write_results(folder.results(suite), suite, folder.build_info, tests, session.env)
    return TestRun(built, tests, folder.results(suite), folder.log)


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not 0 < timeout < float("inf"):
        raise UsageError(f"--timeout {timeout:g}: not a time", "give a number of seconds above 0")


def _check_gpu_wanted(session: Session) -> None:
    if not session.settings.on("cuda") and not find_gpus(session.env).cards:
        raise MissingError(
            f"--require-gpu: profile {session.profile.name} has no CUDA, and no GPU was found",
            "run this on a machine with a working NVIDIA driver, with a CUDA profile",
        )


def test(
    request: Request | None = None,
    suite: str = DEFAULT_SUITE,
    *,
    junit: str | Path | None = None,
    timeout: float | None = None,
    require_gpu: bool = False,
    ctest_arguments: Sequence[str] = (),
) -> TestRun:
    """Failed tests are data, not an error: see `TestRun.ok`. `timeout` is seconds for each test."""
    session = open_session(request or Request())
    session.project.manifest.suite(suite)
    check_timeout(timeout)
    if require_gpu:
        _check_gpu_wanted(session)
    check_constraints(session, ())
    folder = session.folder
    with holding(folder, session.reporter):
        # A run that fails before its tests must not leave the last run's verdicts standing.
        folder.results(suite).unlink(missing_ok=True)
        run = test_held(
            session,
            *build_held(session),
            suite,
            timeout=timeout,
            require_gpu=require_gpu,
            ctest_arguments=ctest_arguments,
        )
    if junit is not None:
        write_junit(Path(junit), {f"{folder.path.name}.{suite}": run.tests})
    return run
