"""Build a configured Make project, in its copy of the sources."""

from __future__ import annotations

import re
from collections.abc import Sequence

from buildtool.drivers import make, mirror
from buildtool.errors import StepError, UsageError, suggestion
from buildtool.record.stamp import Stamp, Target, write_stamp
from buildtool.workflows.session import Session
from buildtool.workflows.steps import run_build

_WARNING = re.compile(r"(?i)\bwarning(?: #?\w[\w-]*)? ?:")


def _recorded(session: Session, before: Stamp, stamp: Stamp) -> Stamp:
    if stamp != before:
        write_stamp(session.folder.stamp, stamp)
    return stamp


def refreshed(session: Session, stamp: Stamp) -> Stamp:
    """Bring the copy up to date, and with it the list of the Makefile's rules."""
    project = session.project
    changed = mirror.refresh(project.root, project.build_root, session.folder)
    if stamp.rules and not any(make.is_makefile(name, project) for name in changed):
        return stamp
    rules = make.declared_targets(stamp.make, session.source, session.step_env(stamp.build_env))
    return _with_targets(session, stamp, rules)


def _with_targets(session: Session, stamp: Stamp, rules: Sequence[str]) -> Stamp:
    targets = dict.fromkeys(rules, Target("other", "")) | make.built_targets(session.folder)
    return _recorded(session, stamp, stamp._replace(rules=list(rules), targets=targets))


def _make(session: Session, stamp: Stamp, goals: Sequence[str]) -> Stamp:
    try:
        output = run_build(
            session, stamp, lambda jobs: make.build_command(stamp.make, jobs, goals), session.source
        )
    except StepError as error:
        for name in make.unknown_goals(error.output, goals):
            cure = suggestion(name, stamp.targets)
            raise UsageError(f"there is no target '{name}'", cure) from None
        raise
    for line in filter(_WARNING.search, output.splitlines()):
        session.reporter.output(line)
    return _with_targets(session, stamp, stamp.rules)


def build_with_make(session: Session, stamp: Stamp, targets: Sequence[str]) -> Stamp:
    """A name without a rule may be that of a program which the default targets make."""
    for name in targets:
        if name.startswith("-"):
            raise UsageError(f"there is no target '{name}'", suggestion(name, stamp.targets))
    unruled = [name for name in targets if name not in stamp.rules and "/" not in name]
    if unruled or not targets:
        stamp = _make(session, stamp, session.project.manifest.make.targets)
    done = {name for name in unruled if name in stamp.targets or name == "all"}
    goals = [name for name in targets if name not in done]
    return _make(session, stamp, goals) if goals else stamp
