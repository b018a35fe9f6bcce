"""Give a failed step or test its cause and cure. Only a failure imports this."""

from __future__ import annotations

from pathlib import Path

from buildtool.diagnose.excerpt import excerpt, place_of
from buildtool.diagnose.rules import Diagnosis, diagnose
from buildtool.errors import StepError
from buildtool.record.results import TestResult
from buildtool.workflows.session import Session


def _diagnose(session: Session, lines: list[str]) -> Diagnosis | None:
    return diagnose(lines, {key: session.settings.text(key) for key in session.settings})


def _source_file(session: Session, name: str, cwd: Path) -> Path | None:
    """The project's file that a tool meant. A Make below the top names it from its own folder."""
    root, copy = session.project.root, session.folder.copy
    found = [path for base in (cwd, session.source) if (path := base / name).is_file()]
    if not found and session.copies and not Path(name).is_absolute():
        ending = "/".join(part for part in Path(name).parts if part != "..")
        matches = [path for path in copy.rglob("*") if path.as_posix().endswith(f"/{ending}")]
        found = matches if len(matches) == 1 else []
    real = found[0].resolve() if found else None
    return root / real.relative_to(copy) if real and real.is_relative_to(copy) else real


def explain(session: Session, error: StepError, cwd: Path) -> StepError:
    """Fill in what is known about the failure of a step that ran in `cwd`."""
    lines = excerpt(error.output)
    if found := _diagnose(session, lines):
        error.cause = f"{error.cause.partition(':')[0]}: {found.cause}"
        error.cure, error.rule = found.cure, found.rule
    if (place := place_of(lines)) and (file := _source_file(session, place.file, cwd)):
        error.place = (file, place.line, place.column)
    if session.copies:
        # Whoever follows the error must edit the source, not the copy.
        for spell in (Path.__str__, Path.as_posix):
            copy, root = spell(session.folder.copy), spell(session.project.root)
            error.output = error.output.replace(copy, root)
    return error


def explain_test(session: Session, test: TestResult) -> TestResult:
    found = _diagnose(session, excerpt(test.output)) if test.status == "failed" else None
    if found is None or found.rule == "out-of-memory":
        return test
    return test._replace(reason=f"{test.reason}: {found.cause}; {found.cure}")
