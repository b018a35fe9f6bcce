"""Warn of tests that pass without their `assert` calls, because of a build type nobody chose."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from buildtool.config.settings import DEFAULT
from buildtool.drivers.packed_tests import list_tests
from buildtool.pipeline.session import Session
from buildtool.record.results import TestResult
from buildtool.record.stamp import Stamp
from buildtool.testing.listing import test_directory

_SWITCH = re.compile(r"[-/]([DU]) ?NDEBUG\b")
_TARGET = re.compile(r"CMakeFiles[/\\]([^/\\]+)\.dir[/\\]")
_NOT_CODE = re.compile(rb'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)


def _calls_assert(source: Path) -> bool:
    code = _NOT_CODE.sub(b" ", source.read_bytes())
    is_turned_on = re.search(rb"#\s*(?:undef\s+NDEBUG|define\s+assert)\b", code)
    return not is_turned_on and re.search(rb"(?<![\w.>:])assert\s*\(", code) is not None


def _unchecked_sources(session: Session, stamp: Stamp) -> Iterator[tuple[Path, Path]]:
    """Yield each program that is compiled with NDEBUG, and a source of it that calls `assert`."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        for entry in json.loads(session.folder.compile_commands.read_bytes()):
            found = _TARGET.search(entry["command"])
            target = stamp.targets.get(found[1]) if found else None
            is_off = _SWITCH.findall(entry["command"])[-1:] == ["D"]
            source = Path(entry["directory"], entry["file"])
            is_program = target and target.kind == "executable" and is_off and source.is_file()
            if target and is_program and _calls_assert(source):
                yield Path(target.artifact), source


def warn_of_unchecked_asserts(session: Session, stamp: Stamp, tests: Sequence[TestResult]) -> None:
    """Name one source of a passed test whose assertions the default build type has removed."""
    passed = {test.name for test in tests if test.status == "passed"}
    if not passed or session.settings["build-type"].origin != DEFAULT:
        return
    sources = dict(_unchecked_sources(session, stamp))
    listed = list_tests(stamp, test_directory(session, stamp), None, session.env) if sources else ()
    words = (word for each in listed if each["name"] in passed for word in each.get("command", ()))
    if source := next(filter(None, (sources.get(Path(word)) for word in words)), None):
        session.reporter.warn(
            f"{source} calls assert, which checks nothing in the default release build; "
            "test with build-type=debug, or give build-type=release to accept that"
        )
