"""Unpack a package and run its tests, which needs no compiler and no sources."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool.drivers import ctest
from buildtool.drivers.packed_tests import LEFT_BEHIND, WHY_LEFT, write_test_file
from buildtool.drivers.step import Step
from buildtool.errors import UsageError
from buildtool.files import MARKER, claim_folder, remove_tree
from buildtool.progress import Reporter
from buildtool.record import archive
from buildtool.record.layout import BuildFolder
from buildtool.record.package import NAME, Description, read_description
from buildtool.record.results import TestResult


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

    def path_of(self, word: str) -> Path:
        """Return the path that a word of a packed test stands for."""
        return Path(word.replace("{package}", str(self.root)))


def unpack(path: Path, place: Path) -> Unpacked:
    """Unpack an archive under `place`, which is emptied first if an earlier unpacking made it."""
    # The first release wrote no marker, so its folder is known by the package's own records.
    has_records = all((place / "package" / name).is_file() for name in (NAME, archive.CHECKSUMS))
    if place.is_file() or not claim_folder(place, has_records):
        raise UsageError(
            f"{place} is where the package would be unpacked, and holds other files",
            "move them away, or give -C another folder",
        )
    for entry in set(place.iterdir()) - {place / MARKER}:
        remove_tree(entry)
    archive.unpack(path, place / "package")
    return Unpacked(place, read_description(place / "package"))


def run_packed_suite(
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
    left = {
        test.name: test.properties.get(WHY_LEFT, "it needs the source folder or holds a secret")
        for test in described.tests
        if list(test.command) == LEFT_BEHIND
    }
    return [
        test._replace(reason=f"not packed: {left[test.name]}") if test.name in left else test
        for test in ctest.run_tests(step, report, reporter)
    ]
