"""Run CTest and read its verdicts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from buildtool.drivers.step import Step, run_step
from buildtool.progress import Reporter
from buildtool.record.results import Status, TestResult
from buildtool.redact import redact

# CTest keeps 1 KB of a passing test's output by default, which would cut its published numbers.
_KEPT_OUTPUT_BYTES = 8 << 20


def label_pattern(labels: Sequence[str]) -> str:
    return f"^({'|'.join(map(re.escape, labels))})$"


def test_command(
    cmake: Path,
    test_dir: Path,
    config: str,
    report: Path,
    labels: Sequence[str],
    timeout: float | None,
) -> list[str]:
    command = [
        str(cmake.with_stem("ctest")),
        *("--test-dir", str(test_dir)),
        *("--build-config", config),
        *("--output-junit", str(report)),
        *("--test-output-size-passed", str(_KEPT_OUTPUT_BYTES)),
        *("--test-output-size-failed", str(_KEPT_OUTPUT_BYTES)),
        "--output-on-failure",
        "--no-tests=ignore",
    ]
    if labels:
        command += ["--label-regex", label_pattern(labels)]
    return command if timeout is None else [*command, "--timeout", f"{timeout:g}"]


def _verdict(case: ElementTree.Element, output: str) -> tuple[Status, str]:
    if case.get("status") == "run":
        return "passed", ""
    if case.get("status") == "disabled":
        return "skipped", "disabled by the project"
    message = next((child.attrib["message"] for child in case if child.get("message")), "failed")
    # CTest also files a test whose program is missing under <skipped>. That is a failure.
    if case.get("status") == "notrun" and message.startswith("SKIP_"):
        last_words = output.strip().rpartition("\n")[2]
        return "skipped", last_words[:300] or "skipped by the test"
    return "failed", message


def _read_report(report: Path) -> list[TestResult]:
    """The tests in CTest's JUnit file, which does not exist when it found none."""
    if not report.is_file():
        return []
    results = []
    for case in ElementTree.parse(report).iter("testcase"):
        output = redact(case.findtext("system-out") or "")
        status, reason = _verdict(case, output)
        seconds = float(case.get("time") or 0)
        results.append(TestResult(case.get("name", ""), status, seconds, reason, output))
    return results


def run_tests(step: Step, report: Path, reporter: Reporter) -> list[TestResult]:
    """Run a `test_command` that writes `report`. It is an error only if CTest itself fails."""
    report.unlink(missing_ok=True)
    outcome = run_step(step, reporter)
    tests = _read_report(report)
    report.unlink(missing_ok=True)
    if not outcome.ok and all(test.status != "failed" for test in tests):
        raise step.failure(outcome)
    return tests
