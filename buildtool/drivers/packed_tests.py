"""Carry a build's CTest tests into a package, and set them up again where it is unpacked."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from buildtool import process
from buildtool.config import template
from buildtool.drivers.ctest import label_pattern
from buildtool.drivers.test_list import literal
from buildtool.errors import StepError
from buildtool.files import write_atomic
from buildtool.host import system
from buildtool.record.package import PackedTest
from buildtool.record.stamp import Stamp
from buildtool.redact import holds_secret

# The command of a test that could not be packed.
LEFT_BEHIND = ["{cmake}"]
# The property of such a test that says why. Older packages lack it.
WHY_LEFT = "BUILDTOOL_WHY_LEFT"
# Where a package has the libraries that only its test programs load.
LIBRARIES_OF_TESTS = "tests/lib"
_NEEDS_SOURCES = (
    "it needs the source folder; in the manifest, add a command that is given its program and files"
)
_EMULATOR = "{emulator}"
_DRIVERS = "{package}/tests/build/"


class _NeedsAllSourcesError(Exception):
    """Says that a test cannot be packed without the whole source folder."""


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


class _Mover:
    """Rewrites paths in the build and the sources, and copies in the files that they name."""

    def __init__(
        self,
        sources: Sequence[Path],
        build: Path,
        stamp: Stamp,
        package: Path,
        build_program: Sequence[str],
    ) -> None:
        # The innermost first: a copy of the sources lies in the build, and that in the sources.
        self._trees = sorted([*sources, build], key=lambda tree: -len(tree.parts))
        self._build = build
        self._stamp = stamp
        self._build_program = build_program
        self._package = package
        installed = sorted(package.rglob("*"), key=lambda path: -len(path.parts))
        self._installed = {path.name: path for path in installed if path.is_file()}
        self._artifacts = {Path(target.artifact) for target in stamp.targets.values()}
        roots = "|".join(re.escape(path.as_posix()) for path in self._trees)
        self._path = re.compile(f"((?:{roots})(?![^/;:])[^;:]*)")

    def _place(self, path: Path, *, with_content: bool = True) -> Path:
        if path in self._artifacts and path.name in self._installed:
            return self._installed[path.name]
        tree = next((tree for tree in self._trees if path.is_relative_to(tree)), None)
        is_source = tree != self._build and path not in self._artifacts
        holds_all = any(each.is_relative_to(path) for each in self._trees)
        if tree is None or (is_source and holds_all and with_content):
            raise _NeedsAllSourcesError
        copy = self._package / "tests" / ("source" if is_source else "build")
        copy /= path.relative_to(tree)
        (copy if path.is_dir() else copy.parent).mkdir(parents=True, exist_ok=True)
        if path.is_file():
            shutil.copy(path, copy)
        elif path.is_dir() and is_source and with_content:
            shutil.copytree(path, copy, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        return copy

    def _field(self, place: Path) -> str:
        return "{package}/" + _literal(place.relative_to(self._package).as_posix())

    def _working_directory(self, cwd: Path, words: Sequence[str]) -> str:
        """An empty one, but for the files that the command names."""
        if words and words[0] in self._build_program:
            raise _NeedsAllSourcesError
        for word in words[1:]:
            if word and not os.path.isabs(word) and os.path.exists(cwd / word):
                self._place(Path(os.path.normpath(cwd / word)))
        return self._field(self._place(cwd, with_content=False))

    def text(self, text: str) -> str:
        if text and Path(text) == Path(self._stamp.cmake):
            return "{cmake}"
        pieces = self._path.split(text)
        for place in range(1, len(pieces), 2):
            pieces[place] = self._field(self._place(Path(os.path.normpath(pieces[place]))))
        return "".join(
            piece if place % 2 else _literal(piece) for place, piece in enumerate(pieces)
        )

    def test(self, described: Mapping[str, Any]) -> PackedTest:
        properties = {item["name"]: _property(item["value"]) for item in described["properties"]}
        words, emulator = described.get("command", []), list(self._stamp.emulator)
        emulated = bool(emulator) and words[: len(emulator)] == emulator
        cwd = Path(properties.pop("WORKING_DIRECTORY", self._build))
        kept = {"LABELS": _literal(properties.get("LABELS", "")), "DISABLED": "ON"}

        def left_behind(why: str) -> PackedTest:
            return PackedTest(described["name"], LEFT_BEHIND, {**kept, WHY_LEFT: why})

        if any(map(holds_secret, [*words, *";".join(properties.values()).split(";")])):
            return left_behind("it holds a secret")
        try:
            command = [self.text(word) for word in words[len(emulator) if emulated else 0 :]]
            properties = {name: self.text(value) for name, value in properties.items()}
            properties["WORKING_DIRECTORY"] = self._working_directory(cwd, words)
        except _NeedsAllSourcesError:
            return left_behind(_NEEDS_SOURCES)
        # A tool of this machine, such as Python, is looked for on the other's PATH.
        command[:1] = [
            os.path.basename(word) if os.path.isabs(word) else word for word in command[:1]
        ]
        return PackedTest(described["name"], [*[_EMULATOR] * emulated, *command], properties)


def _property(value: object) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return ";".join(map(str, value)) if isinstance(value, list) else str(value)


def list_tests(
    stamp: Stamp,
    test_dir: Path,
    labels: Collection[str] | None,
    env: Mapping[str, str],
    ctest_arguments: Sequence[str] = (),
) -> list[Mapping[str, Any]]:
    """CTest's description of the tests with any of `labels`, or of all for None.

    The fixtures that those tests need are among them, as they are in a run.
    """
    if labels is not None and not labels:
        return []
    ctest = Path(stamp.cmake).with_stem("ctest")
    argv = [str(ctest), "--test-dir", str(test_dir), "-C", stamp.config]
    argv += [] if labels is None else ["--label-regex", label_pattern(list(labels))]
    argv += [*ctest_arguments, "--show-only=json-v1"]
    answer = process.capture(argv, env=env)
    if not answer.ok:
        raise StepError("CTest cannot list the tests", output=answer.output, log=None)
    start = re.search(r"(?m)^\{", answer.output)
    listing = json.JSONDecoder().raw_decode(answer.output, start.start())[0] if start else {}
    return list(listing.get("tests", ()))


def pack_tests(
    tests: Sequence[Mapping[str, Any]],
    sources: Sequence[Path],
    build: Path,
    stamp: Stamp,
    package: Path,
    build_program: Sequence[str],
) -> list[PackedTest]:
    """Put the files that the tests name under `package`/tests.

    A test runs the installed copy of a program where there is one. One that needs the whole
    source folder, as does one that starts the `build_program`, is packed as disabled, so that
    sources never travel unasked.
    """
    return list(map(_Mover(sources, build, stamp, package, build_program).test, tests))


def write_test_file(
    tests: Sequence[PackedTest], test_dir: Path, package: Path, cmake: Path, emulator: Sequence[str]
) -> None:
    fields = {"package": package.as_posix(), "cmake": cmake.as_posix()}

    def expand(text: str) -> str:
        return template.expand(text, lambda name: fields.get(name, f"{{{name}}}"))

    lines = []
    for test in tests:
        words = [
            w for word in test.command for w in (emulator if word == _EMULATOR else [expand(word)])
        ]
        properties = {name: expand(value) for name, value in test.properties.items()}
        if any(word.startswith(_DRIVERS) for word in test.command):
            # Only an installed program knows its way to the package's libraries.
            changes = (
                f"{system.LIBRARY_PATH_VARIABLE}=path_list_prepend:{package / folder}"
                for folder in (LIBRARIES_OF_TESTS, system.SHARED_LIBRARY_FOLDER)
            )
            key = "ENVIRONMENT_MODIFICATION"
            properties[key] = ";".join(filter(None, (properties.get(key), *changes)))
        pairs = literal(*(text for pair in properties.items() for text in pair))
        lines.append(f"add_test({literal(test.name, *words)})")
        lines.append(f"set_tests_properties({literal(test.name)} PROPERTIES {pairs})")
    write_atomic(test_dir / "CTestTestfile.cmake", "\n".join(lines) + "\n")
