"""Say whether builds or machines computed the same numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple, get_args

from buildtool.config.manifest import DEFAULT_SUITE
from buildtool.errors import MissingError, UsageError
from buildtool.record.layout import BuildFolder
from buildtool.record.numbers import Number
from buildtool.record.results import Results, read_results
from buildtool.record.tested import changed_since_test
from buildtool.workflows.compare.agreement import Verdict, agreement

# Facts that differ between any two machines, and explain nothing.
_NOISE = (".origin", ".reason", "toolchain.reasons", "toolchain.cmake", "toolchain.ccache")
_PLACES = ("toolchain.cxx", "toolchain.cc", "toolchain.cuda_root", "toolchain.cuda_host_compiler")

# For each number's name, its value in each test that published it.
_Published = Mapping[str, Mapping[str, Number]]


class Finding(NamedTuple):
    """One number in `source`, against the same in `reference`, the first source that has it."""

    name: str
    source: Path
    test: str
    verdict: Verdict
    value: str | None
    reference: Path
    reference_value: str
    difference: float | None
    tolerance: float


class Comparison(NamedTuple):
    """The numbers of several runs, compared.

    `unfinished` names each test that did not pass or whose numbers were not all read, and
    `unmatched` each number with no peer.
    `differences` has, for each fact in which the builds differ, its value in each source.
    """

    sources: Sequence[Path]
    findings: Sequence[Finding]
    unfinished: Sequence[str]
    unmatched: Sequence[str]
    differences: Mapping[str, Sequence[object]]

    @property
    def verdicts(self) -> dict[str, Finding]:
        """Each number's worst finding."""
        order = get_args(Verdict)
        ranked = sorted(self.findings, key=lambda f: (order.index(f.verdict), f.difference or 0))
        worst = {finding.name: finding for finding in ranked}
        return {finding.name: worst[finding.name] for finding in self.findings}

    @property
    def numbers(self) -> dict[str, Verdict]:
        return {name: finding.verdict for name, finding in self.verdicts.items()}

    @property
    def agree(self) -> bool:
        """Whether the numbers agree within their tolerances."""
        return self.agrees()

    def agrees(self, *, exact: bool = False) -> bool:
        accepted = ("same",) if exact else ("same", "within")
        return not self.unfinished and all(f.verdict in accepted for f in self.findings)


def _files(given: Path, suite: str) -> list[Path]:
    if not given.is_dir():
        return [given]
    folder = BuildFolder(given)
    if not folder.state.is_dir():
        if not (found := sorted(p for p in given.iterdir() if p.suffix.lower() == ".json")):
            raise UsageError(f"{given}: holds no results files", "name a build folder or a file")
        return found
    if not folder.results(suite).is_file():
        raise UsageError(
            f"{given}: has no results of suite {suite}", "run `buildtool test` for that build first"
        )
    if changed := changed_since_test(folder, suite):
        raise UsageError(
            f"{given}: {changed.name} has changed since suite {suite} ran",
            "run `buildtool test` for that build again",
        )
    return [folder.results(suite)]


def _published(results: Results, patterns: Sequence[str]) -> _Published:
    found: dict[str, dict[str, Number]] = {}
    for test in results.tests:
        seen: Counter[str] = Counter()
        for number in test.numbers:
            seen[number.name] += 1
            if not patterns or any(fnmatchcase(number.name, pattern) for pattern in patterns):
                repeat = f"#{seen[number.name]}" if seen[number.name] > 1 else ""
                found.setdefault(number.name + repeat, {})[test.name] = number
    return found


def _findings(
    name: str, sources: Mapping[Path, Results], published: Mapping[Path, _Published]
) -> Iterator[Finding]:
    holders = [path for path in sources if name in published[path]]
    reference = published[holders[0]][name]
    first = next(iter(reference.values()))
    suites = {sources[path].suite for path in holders}
    publishers = {test for path in holders for test in published[path][name]}
    for path, results in sources.items():
        own = published[path].get(name, {})
        silent = [t.name for t in results.tests if t.name in publishers and t.name not in own]
        # Another suite need not have the number, unless it ran a test that should publish it.
        for test in silent or ([""] if not own and results.suite in suites else []):
            yield Finding(name, path, test, "missing", None, holders[0], first.value, None, 0)
        for test, number in own.items():
            # The reference's tests are checked against each other only if no peer has them.
            is_shared = any(test in published[other][name] for other in holders[1:])
            if path != holders[0] or (holders[1:] and not is_shared and number is not first):
                against = reference.get(test, first) if path != holders[0] else first
                verdict, difference, tolerance = agreement(against, number)
                gap = difference, tolerance
                yield Finding(
                    name, path, test, verdict, number.value, holders[0], against.value, *gap
                )


def _flatten(facts: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in facts.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        elif not any(mark in prefix + key for mark in _NOISE) and prefix + key not in _PLACES:
            yield (prefix + key).removesuffix(".value"), value


def _differences(all_results: Sequence[Results]) -> dict[str, list[object]]:
    facts = [dict(_flatten({**each.build, "machine": dict(each.machine)})) for each in all_results]
    rows = {key: [each.get(key) for each in facts] for each in facts for key in each}
    return {key: row for key, row in rows.items() if any(value != row[0] for value in row)}


def compare(
    paths: Sequence[str | Path], *, suite: str = DEFAULT_SUITE, numbers: Sequence[str] = ()
) -> Comparison:
    """Each path is a results file, a folder of them, or a build folder that has run `suite`.

    `numbers` are globs for the names to compare. Disagreement is data: see `Comparison.agrees`.
    """
    files = {file.resolve(): file for path in paths for file in _files(Path(path), suite)}
    sources = {file: read_results(file) for file in files.values()}
    if len(sources) < 2:
        raise UsageError("there is only one result to compare", "name two or more different ones")
    published = {path: _published(results, numbers) for path, results in sources.items()}
    names = dict.fromkeys(name for each in published.values() for name in each)
    findings = [finding for name in names for finding in _findings(name, sources, published)]
    unfinished = [
        f"{path}: {test.name} {test.status}{f' ({test.reason})' if test.reason else ''}"
        for path, results in sources.items()
        for test in results.tests
        if test.status != "passed"
    ]
    unfinished += [
        f"{path}: {test.name}: {loss}"
        for path, results in sources.items()
        for test in results.tests
        for loss in test.lost
    ]
    unfinished += [f"{path}: no test ran" for path, results in sources.items() if not results.tests]
    if not findings and not unfinished:
        raise MissingError(
            "these results share no published number"
            + (" that matches --numbers" if numbers else ""),
            "have a test print lines such as `buildtool-number: loss 5.27000856 abs=1e-4`; "
            "to leave this check out of CI, add github.compare = false to the matrix",
        )
    compared = {finding.name for finding in findings}
    unmatched = [name for name in names if name not in compared]
    return Comparison(
        list(sources), findings, unfinished, unmatched, _differences(list(sources.values()))
    )
