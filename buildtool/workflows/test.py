"""Build, then run one of the project's test suites."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool.config.manifest import DEFAULT_SUITE, Suite
from buildtool.drivers import ctest
from buildtool.drivers.step import Step, run_step
from buildtool.errors import MissingError, UsageError
from buildtool.host.gpu import find_gpus
from buildtool.record.results import TestResult, write_results
from buildtool.record.stamp import Stamp
from buildtool.report.junit import write_junit
from buildtool.workflows.build import BuildResult, build_held
from buildtool.workflows.request import Request
from buildtool.workflows.session import Session, check_constraints, holding, open_session

_UNLOADABLE = r"error while loading shared libraries: (([\w+-]+)\.so[\w.]*): cannot open"
_DRIVER_LIBRARIES = ("libcuda", "libnvidia-ml")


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


def _excuse_unloadable(test: TestResult, stamp: Stamp) -> TestResult:
    """A program that cannot start for want of the driver or a stub's library has not failed."""
    match = re.search(_UNLOADABLE, test.output)
    if test.status != "failed" or not match or match[2] not in stamp.absent_libraries:
        return test
    why = (
        "there is no NVIDIA driver"
        if match[2] in _DRIVER_LIBRARIES
        else "this build is compile-only"
    )
    return test._replace(status="skipped", reason=f"needs {match[1]}, and {why}")


def _forbid_skip(test: TestResult) -> TestResult:
    if test.status != "skipped":
        return test
    return test._replace(status="failed", reason=f"skipped under --require-gpu: {test.reason}")


def _run_ctest(
    session: Session, stamp: Stamp, suite: Suite, timeout: float | None, extra: Sequence[str]
) -> list[TestResult]:
    folder = session.folder
    report = folder.state / "ctest.xml"
    report.unlink(missing_ok=True)
    env = stamp.run_env.apply(stamp.build_env.apply(session.env)) | session.assets().expand(
        suite.env
    )
    command = [*ctest.test_command(stamp, folder, report, suite.labels, timeout), *extra]
    step = Step("testing", command, env, folder.log)
    outcome = run_step(step, session.reporter)
    tests = ctest.read_report(report)
    report.unlink(missing_ok=True)
    if not outcome.ok and all(test.status != "failed" for test in tests):
        raise step.failure(outcome)
    return [_excuse_unloadable(test, stamp) for test in tests]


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
    chosen = session.project.manifest.suite(suite)
    if timeout is not None and not 0 < timeout < float("inf"):
        raise UsageError(f"--timeout {timeout:g}: not a time", "give a number of seconds above 0")
    if require_gpu:
        _check_gpu_wanted(session)
    check_constraints(session, ())
    folder = session.folder
    with holding(folder, session.reporter):
        # A run that fails before its tests must not leave the last run's verdicts standing.
        folder.results(suite).unlink(missing_ok=True)
        built, stamp = build_held(session)
        tests = _run_ctest(session, stamp, chosen, timeout, ctest_arguments)
        if require_gpu:
            tests = [_forbid_skip(test) for test in tests]
        write_results(folder.results(suite), suite, folder.build_info, tests)
    if junit is not None:
        write_junit(Path(junit), {f"{folder.path.name}.{suite}": tests})
    return TestRun(built, tests, folder.results(suite), folder.log)
