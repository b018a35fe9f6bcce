"""Say why a package has failed its smoke test, as far as the facts show that."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from buildtool.config.manifest import DEFAULT_SUITE
from buildtool.drivers.packed_tests import list_tests
from buildtool.drivers.source_tree import is_compiled
from buildtool.errors import StepError
from buildtool.host import dlls
from buildtool.packing.own_libraries import (
    NOT_INSTALLED,
    built_libraries,
    installed_files,
    key_of,
    overlooked,
)
from buildtool.packing.unpacked import Unpacked
from buildtool.pipeline.session import Session
from buildtool.record.results import TestResult
from buildtool.record.stamp import Stamp
from buildtool.testing.listing import test_directory
from buildtool.testing.missing_dlls import lacked_a_dll
from buildtool.testing.suite import run_unrecorded

_UNLOADABLE = r"(?:shared libraries: (\S+): cannot open|Library not loaded: '?([^\s']+))"
_LARGEST_SEARCHED = 1 << 28
WAY_OUT = "--no-test leaves this check out"


def _unloadable(package: Unpacked, test: TestResult) -> str:
    """Name the library that kept a test from starting, if one did."""
    if found := re.search(_UNLOADABLE, test.output):
        return (found[1] or found[2]).rpartition("/")[2]
    packed = (each for each in package.description.tests if each.name == test.name)
    words = (word for each in packed for word in each.command) if lacked_a_dll(test) else ()
    programs = (path for word in words if (path := package.path_of(word)).is_file())
    beside = {"PATH": str(package.root / "bin")}
    return next((name for path in programs for name in dlls.missing(path, beside)), "")


def _for_a_library(
    package: Unpacked, stamp: Stamp, library: str, can_bundle: Callable[[str], bool]
) -> tuple[str, str]:
    if held := next((path for path in package.root.rglob("*") if path.name == library), None):
        return overlooked(package.root, held)
    if key_of(library) in built_libraries(stamp):
        return f"needs {library}, {NOT_INSTALLED}", "install it too"
    if can_bundle(library):
        return f"needs {library}, which is not packed", "add --bundle"
    return (
        f"needs {library}, which is neither packed nor in the system's folders",
        "have the project install a copy, or install it on the system",
    )


def _unpacked_data(session: Session, stamp: Stamp, package: Unpacked, test: TestResult) -> str:
    """Name what a test's output or program mentions of its working folder, and is not packed."""
    listed = list_tests(stamp, test_directory(session, stamp), None, session.env)
    original = next(each for each in listed if each["name"] == test.name)
    properties = {item["name"]: item["value"] for item in original["properties"]}
    cwd = Path(properties.get("WORKING_DIRECTORY", session.folder.path))
    packed = next(each for each in package.description.tests if each.name == test.name)
    there = package.path_of(packed.properties["WORKING_DIRECTORY"])
    program, text = cwd / original.get("command", [""])[0], os.fsencode(test.output)
    if program.is_file() and program.stat().st_size < _LARGEST_SEARCHED:
        text += b"\0" + program.read_bytes()
    for path in sorted(cwd.iterdir()):
        name = re.escape(os.fsencode(path.name))
        pattern = rb"(?<![\w./-])(?:\./)?%s%s" % (name, rb"/" if path.is_dir() else rb"(?![\w.-])")
        is_data = path.is_dir() or (path.is_file() and not is_compiled(path))
        # A program has the names of its own sources in it.
        is_source = path.suffix in (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hpp")
        is_left = is_data and not is_source and not (there / path.name).exists()
        if is_left and re.search(pattern, text):
            return str(path)
    return ""


def _moved_program(package: Unpacked, test: TestResult) -> Path | None:
    """Return an installed file that a script was given, and has looked for in its own folder."""
    packed = next(each for each in package.description.tests if each.name == test.name)
    installed = installed_files(package.root)
    for path in map(package.path_of, packed.command[1:]):
        mention = rf"\./(?:\S*/)?{re.escape(path.name)}(?![\w.-])"
        if path in installed and re.search(mention, test.output):
            return path.relative_to(package.root)
    return None


def _cause_and_cure(
    session: Session,
    stamp: Stamp,
    package: Unpacked,
    test: TestResult,
    can_bundle: Callable[[str], bool],
) -> tuple[str, str]:
    if library := _unloadable(package, test):
        return _for_a_library(package, stamp, library, can_bundle)
    only = "^" + re.sub(r"([][^$.*+?()|\\])", r"\\\1", test.name) + "$"
    at_home = run_unrecorded(session, stamp, DEFAULT_SUITE, ctest_arguments=["-R", only])
    status = next((each.status for each in at_home if each.name == test.name), "")
    if status == "failed":
        return "fails in the build folder too", "`buildtool test` says more"
    if status != "passed":
        return "does not run in the build folder", "see its output"
    if moved := _moved_program(package, test):
        place = moved.as_posix()
        return (
            f"looks for {moved.name} where it was built, but the package has it as {place}",
            'have the script use the path that its command gives it, as in "$1"',
        )
    how = "a file is packed if the test's command or REQUIRED_FILES names it"
    if data := _unpacked_data(session, stamp, package, test):
        return f"passes in the build folder, and mentions {data}, which is not packed", how
    return (
        "passes in the build folder, so it may need a file or variable that the package lacks",
        f"{how}, and a variable if its suite's env does",
    )


def explain_failure(
    session: Session,
    stamp: Stamp,
    package: Unpacked,
    failed: Sequence[TestResult],
    can_bundle: Callable[[str], bool],
) -> StepError:
    """Return the error for these tests. The first is examined, and may be run again for that."""
    first, names = failed[0], ", ".join(test.name for test in failed)
    cause, cure = _cause_and_cure(session, stamp, package, first, can_bundle)
    return StepError(
        f"unpacked in a clean environment, the package fails {names}: {first.name} {cause}",
        f"{cure}; {WAY_OUT}",
        output=first.output,
        log=None,
    )
