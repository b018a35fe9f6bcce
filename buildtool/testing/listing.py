"""Give CTest the tests of a build: the project's own, and those of its manifest."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from buildtool.config import template
from buildtool.config.building import SmokeTest
from buildtool.drivers.test_list import Listed, secret_variables, write_tests
from buildtool.pipeline.session import Session
from buildtool.pipeline.systems import ProjectTests
from buildtool.record.stamp import Stamp


def _words(session: Session, test: SmokeTest) -> list[str]:
    values = {"python": sys.executable, "project": str(session.project.root)}
    named = {key for word in test.command for key in template.names_in(word)} - values.keys()
    values |= session.assets().expand({key: f"{{{key}}}" for key in named})
    return [template.expand(word, values.__getitem__) for word in test.command]


def manifest_commands(session: Session) -> dict[str, list[str]]:
    """Return the words of each of the manifest's tests. A test that is a target has none."""
    return {name: _words(session, test) for name, test in session.project.manifest.tests.items()}


def extra_tests(session: Session, own: ProjectTests) -> Mapping[str, SmokeTest]:
    """Return the tests that CTest does not know from the project's own build."""
    return session.project.manifest.tests or own.default_tests


def warn_of_replaced_tests(session: Session, stamp: Stamp) -> None:
    """Say so if the manifest's tests replace a Makefile's own, and none of them runs Make."""
    listed = session.project.manifest.tests
    if not listed or any(test.make for test in listed.values()):
        return
    own = session.system.tests(session, stamp)
    for goal in (test.make[0] for test in own.default_tests.values() if test.make):
        session.reporter.warn(
            f"`make {goal}` was not run, since the manifest lists the tests; "
            f'to run it too, add [tests.{goal}] with make = "{goal}"'
        )


def _in_the_copy(session: Session, stamp: Stamp, word: str) -> str:
    """Make `{project}/app` mean the program just built, not an old one among the sources."""
    # The copy may be a link, and the stamp may name a file by either path.
    copy, root = session.folder.copy.resolve(), str(session.project.root)
    for target in stamp.targets.values() if root in word else ():
        built = Path(target.artifact).resolve()
        if target.artifact and built.is_relative_to(copy):
            original = re.escape(f"{root}/{built.relative_to(copy).as_posix()}")
            word = re.sub(rf"{original}(?![\w./-])", built.as_posix().replace("\\", r"\\"), word)
    return word


def _listed(
    session: Session, stamp: Stamp, own: ProjectTests, name: str, test: SmokeTest
) -> Listed:
    """Turn one of the manifest's tests into a command for CTest."""
    cwd = own.cwd
    if test.make:
        return Listed(name, [*own.target_command, *test.make], cwd, test.labels)
    program, *arguments = (_in_the_copy(session, stamp, word) for word in _words(session, test))
    if program in stamp.targets and stamp.targets[program].kind == "executable":
        program = stamp.targets[program].artifact
    elif (cwd / program).is_file():
        program = os.path.normpath(cwd / program)
    return Listed(name, [program, *arguments], cwd, test.labels)


def secrets_of_tests(session: Session, stamp: Stamp) -> dict[str, str]:
    """Return the variables that CTest needs, since no secret is written in `test_directory`."""
    own = session.system.tests(session, stamp)
    tests = extra_tests(session, own).items()
    return secret_variables(_listed(session, stamp, own, name, test) for name, test in tests)


def test_directory(session: Session, stamp: Stamp) -> Path:
    """Return a folder in which CTest finds all the tests, writing one if the project lacks it."""
    folder, own = session.folder, session.system.tests(session, stamp)
    tests = extra_tests(session, own)
    if own.ctest_folder and not tests and not stamp.emulator:
        return own.ctest_folder
    write_tests(
        folder.state / "tests",
        [_listed(session, stamp, own, name, test) for name, test in tests.items()],
        own.ctest_folder,
        stamp.emulator,
        [target.artifact for target in stamp.targets.values() if target.kind == "executable"],
    )
    return folder.state / "tests"
