"""What a test's outcome means, beyond what the test runner said."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from buildtool.record.results import TestResult

_UNLOADABLE = r"error while loading shared libraries: (([\w+-]+)\.so[\w.]*): cannot open"
DRIVER_LIBRARIES = ("libcuda", "libnvidia-ml")


def _excuse_unloadable(test: TestResult, absent_libraries: Collection[str]) -> TestResult:
    """A program that cannot start for want of the driver or a stub's library has not failed."""
    match = re.search(_UNLOADABLE, test.output)
    if test.status != "failed" or not match or match[2] not in absent_libraries:
        return test
    is_driver = match[2] in DRIVER_LIBRARIES
    why = "there is no NVIDIA driver" if is_driver else "this build is compile-only"
    return test._replace(status="skipped", reason=f"needs {match[1]}, and {why}")


def _forbid_skip(test: TestResult) -> TestResult:
    if test.status != "skipped":
        return test
    return test._replace(status="failed", reason=f"skipped under --require-gpu: {test.reason}")


def judge(
    tests: Iterable[TestResult], absent_libraries: Collection[str], require_gpu: bool
) -> list[TestResult]:
    """`absent_libraries` are those that were linked as stubs, and that this machine may lack."""
    excused = (_excuse_unloadable(test, absent_libraries) for test in tests)
    return list(map(_forbid_skip, excused) if require_gpu else excused)
