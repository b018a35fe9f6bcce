"""Run one of a project's test suites on a finished build."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool.config.manifest import Suite
from buildtool.drivers import ctest
from buildtool.drivers.packed_tests import list_tests
from buildtool.drivers.step import Step
from buildtool.errors import UsageError
from buildtool.pipeline.outcome import AfterBuild, Build, BuildResult
from buildtool.pipeline.run_environment import run_environment
from buildtool.pipeline.session import Session
from buildtool.pipeline.steps import explain_failures
from buildtool.record.layout import BuildFolder
from buildtool.record.results import TestResult, write_results
from buildtool.record.stamp import Stamp
from buildtool.record.tested import record_tested
from buildtool.testing.assertions import warn_of_unchecked_asserts
from buildtool.testing.gpu_use import may_use_gpu
from buildtool.testing.listing import (
    extra_tests,
    secrets_of_tests,
    test_directory,
    warn_of_replaced_tests,
)
from buildtool.testing.missing_dlls import name_missing_dlls
from buildtool.testing.verdicts import (
    advice_without_gpu,
    judge,
    warn_of_lost_numbers,
    with_ordered_output,
)
from buildtool.toolchain.cross import require_emulator, why_nothing_runs


class _Tested(NamedTuple):
    build: BuildResult
    tests: Sequence[TestResult]
    results: Path
    log: Path


class TestRun(_Tested, AfterBuild):
    """One run of a suite. `results` is the file that records it, and `log` has all its output."""

    advice: str = ""  # what may explain the failures; outside the tuple, which callers may unpack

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
        """Whether something passed and nothing failed."""
        return self.passed > 0 and self.failed == 0


def _run_ctest(
    session: Session, stamp: Stamp, suite: Suite, timeout: float | None, extra: Sequence[str]
) -> list[TestResult]:
    folder = session.folder
    report, test_dir = folder.state / "ctest.xml", test_directory(session, stamp)
    if why := why_nothing_runs(stamp.emulator):
        listed = list_tests(stamp, test_dir, suite.labels or None, session.env)
        return [TestResult(test["name"], "skipped", 0.0, f"not run: {why}", "") for test in listed]
    require_emulator(stamp.emulator)
    env = run_environment(session, stamp, session.workspace.step_env(stamp.build_env))
    env |= session.assets().expand(suite.env) | secrets_of_tests(session, stamp)
    if not stamp.emulator:
        env = with_ordered_output(env, cuda=session.settings.on("cuda"))
    own = session.system.tests(session, stamp)
    goals = {name: test.make for name, test in extra_tests(session, own).items() if test.make}
    why_idle = {name: own.watch_goals(names) for name, names in goals.items()}
    command = ctest.test_command(
        Path(stamp.cmake),
        test_dir,
        stamp.config,
        report,
        suite.labels,
        timeout,
    )
    step = Step("testing", [*command, *extra], env, folder.log)
    try:
        with explain_failures(session.workspace), own.running():
            tests = ctest.run_tests(step, report, session.reporter)
    finally:
        # CTest's own files have each command and its output, with any secret unmasked.
        report.unlink(missing_ok=True)
        for log in folder.state.glob("tests/Testing/Temporary/LastTest.log*"):
            log.unlink()
    for place, test in enumerate(tests):
        if (
            test.status == "passed"
            and test.name in goals
            and (why := why_idle[test.name](test.output))
        ):
            tests[place] = test._replace(status="failed", reason=why)
    return name_missing_dlls(tests, stamp, test_dir, env)


def _advice(session: Session, stamp: Stamp, tests: Sequence[TestResult]) -> str:
    """Say that a missing GPU may explain these tests' failures, unless their programs use none."""
    advice = advice_without_gpu(tests, session.env, False, cuda=session.settings.on("cuda"))
    if not advice:
        return ""
    listed = list_tests(stamp, test_directory(session, stamp), None, session.env)
    programs = {each["name"]: each.get("command", [""])[0] for each in listed}
    failed = (Path(programs.get(test.name, "")) for test in tests if test.status == "failed")
    return advice if any(map(may_use_gpu, failed)) else ""


def run_unrecorded(
    session: Session,
    stamp: Stamp,
    suite: str,
    *,
    timeout: float | None = None,
    require_gpu: bool = False,
    ctest_arguments: Sequence[str] = (),
) -> list[TestResult]:
    """Run and judge a suite's tests, and leave the recorded results as they are."""
    chosen, cuda = session.project.manifest.suite(suite), session.settings.on("cuda")
    tests = _run_ctest(session, stamp, chosen, timeout, ctest_arguments)
    return judge(tests, stamp.absent_libraries, session.env, require_gpu, cuda=cuda)


def run_suite(
    session: Session,
    build: Build,
    suite: str,
    *,
    timeout: float | None = None,
    require_gpu: bool = False,
    ctest_arguments: Sequence[str] = (),
) -> TestRun:
    """Test and record a build from `build_for_tests`, whose folder the caller has locked."""
    folder, stamp = session.folder, build.stamp
    tests = run_unrecorded(
        session,
        stamp,
        suite,
        timeout=timeout,
        require_gpu=require_gpu,
        ctest_arguments=ctest_arguments,
    )
    warn_of_lost_numbers(tests, session.reporter)
    warn_of_unchecked_asserts(session, stamp, tests)
    warn_of_replaced_tests(session, stamp)
    if any(test.status == "failed" for test in tests):
        from buildtool.pipeline.failure import explain_test

        tests = [explain_test(session.workspace, test) for test in tests]
    record_tested(folder, suite, stamp)
    write_results(folder.results(suite), suite, folder.build_info, tests, session.env)
    run = TestRun(build.result, tests, folder.results(suite), folder.log)
    run.advice = "" if require_gpu else _advice(session, stamp, tests)
    return run


def forget_results(folder: BuildFolder, suite: str) -> None:
    """Remove a suite's results from a build folder, if that is one that buildtool made."""
    if folder.is_ours:
        folder.results(suite).unlink(missing_ok=True)


def check_timeout(timeout: float | None) -> None:
    """Refuse a time limit that is not a positive number of seconds."""
    if timeout is not None and not 0 < timeout < float("inf"):
        raise UsageError(f"--timeout {timeout:g}: not a time", "give a number of seconds above 0")
