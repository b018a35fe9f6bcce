"""The results file of a test run: each test's outcome, and the numbers that it published."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from buildtool.files import write_atomic
from buildtool.host.hardware import describe_machine

VERSION = 1
Status = Literal["passed", "failed", "skipped"]

_NUMBER = re.compile(
    r"^buildtool-number: +(\S+) +(\S+)((?: +(?:abs|rel)=\S+)*) *\r?$", re.MULTILINE
)


class TestResult(NamedTuple):
    """`reason` says why a test failed or was skipped."""

    name: str
    status: Status
    seconds: float
    reason: str
    output: str


def published_numbers(output: str) -> list[dict[str, str]]:
    """The `buildtool-number: NAME VALUE [abs=X] [rel=Y]` lines, as text so that no bit is lost."""
    return [
        {"name": name, "value": value, **dict(limit.split("=", 1) for limit in limits.split())}
        for name, value, limits in _NUMBER.findall(output)
    ]


def write_results(
    path: Path, suite: str, build_info: Path, tests: Sequence[TestResult], env: Mapping[str, str]
) -> None:
    document = {
        "version": VERSION,
        "suite": suite,
        "build": json.loads(build_info.read_bytes()),
        "machine": describe_machine(env),
        "tests": [
            {
                "name": test.name,
                "status": test.status,
                "seconds": test.seconds,
                "reason": test.reason,
                "numbers": published_numbers(test.output),
            }
            for test in tests
        ],
    }
    write_atomic(path, json.dumps(document, indent=2) + "\n")
