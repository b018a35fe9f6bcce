"""Turn the points of a sweep into commands, building each variant once."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from buildtool import process
from buildtool.cells.plan import open_variant, why_not_here
from buildtool.config import template
from buildtool.config.bench import HOSTS, PROFILE, PROGRAM, RANKS, Sweep
from buildtool.config.grid import Point, describe
from buildtool.config.manifest import Manifest
from buildtool.config.schema import as_text
from buildtool.drivers import mpi
from buildtool.drivers.mentions import Mention, mentions_in
from buildtool.errors import BuildtoolError, MissingError, StepError, UsageError, suggestion
from buildtool.files import short_digest
from buildtool.host import memo, system
from buildtool.host.gpu import find_gpus
from buildtool.pipeline.request import Request
from buildtool.pipeline.resolve import check_constraints
from buildtool.pipeline.run_environment import run_environment
from buildtool.pipeline.session import Session
from buildtool.pipeline.stages import run_pipeline
from buildtool.pipeline.user_env import usable
from buildtool.record.bench import FAILED, OK, SKIPPED, BenchCell
from buildtool.record.stamp import Stamp
from buildtool.redact import redact


class ReadyCell(NamedTuple):
    """A cell whose program is built and whose command is known.

    `key` changes with whatever would make earlier runs stale. `gpus` identify its cards.
    `launcher` goes before `argv`, and `env` is added to the request's environment.
    """

    cell: BenchCell
    key: str = ""
    launcher: Sequence[str] = ()
    argv: Sequence[str] = ()
    env: Mapping[str, str] = {}
    gpus: Sequence[str] = ()
    files: Sequence[str] = ()  # its program, its build's libraries, and what its words name

    def with_files_in_key(self) -> ReadyCell:
        """Complete the key, once every cell has been built."""
        states = [memo.file_state(path) for path in self.files if os.path.isfile(path)]
        return self._replace(key=short_digest(repr((self.key, states))))


def blank_cell(point: Point) -> BenchCell:
    return BenchCell(describe(point), {key: as_text(value) for key, value in point.items()}, OK)


class _Variant:
    """One profile with one set of settings. Each fact about it is found out once."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.assets = session.assets()
        cards = find_gpus(session.env).cards if session.settings.on("cuda") else ()
        self.gpus = [card.identifier for card in cards]
        self._builds: dict[str, Stamp | BuildtoolError] = {}
        self._mentioned: dict[frozenset[Mention], Stamp | BuildtoolError] = {}

    def _build(self, target: str) -> Stamp | BuildtoolError:
        session = self.session
        try:
            check_constraints(session, [target])
            stamp = run_pipeline(session, [target]).stamp
        except BuildtoolError as error:
            return error
        programs = [name for name, item in stamp.targets.items() if item.kind == "executable"]
        if target not in programs:
            return UsageError(f"target '{target}' is not a program", suggestion(target, programs))
        return stamp

    def built(self, target: str) -> Stamp:
        if target not in self._builds:
            self._builds[target] = self._build(target)
        if isinstance(outcome := self._builds[target], BuildtoolError):
            raise outcome.with_traceback(None)
        return outcome

    def _build_files(self, mentions: Sequence[Mention]) -> Stamp | BuildtoolError:
        session = self.session
        try:
            check_constraints(session, ())
            stamp = run_pipeline(session).stamp
            targets = session.system.tests(session, stamp).targets_for(mentions)
            return run_pipeline(session, targets).stamp if targets else stamp
        except BuildtoolError as error:
            return error

    def built_for(self, mentions: Sequence[Mention]) -> Stamp | None:
        """Build the files of this variant's build folder that a command names, if it names any."""
        is_in_place = self.session.system.traits.builds_among_sources and not self.session.copies
        folder = self.session.project.root if is_in_place else self.session.folder.path
        inside = frozenset(each for each in mentions if folder in each.path.parents)
        if not inside or not self.session.project.entry.is_file():
            return None
        if inside not in self._mentioned:
            self._mentioned[inside] = self._build_files(sorted(inside))
        if isinstance(outcome := self._mentioned[inside], BuildtoolError):
            raise outcome.with_traceback(None)
        return outcome


class Preparer:
    """Makes cells ready to be timed. `builds` gathers the build-info of each variant built."""

    def __init__(self, request: Request, manifest: Manifest, sweep: Sweep) -> None:
        self.builds: dict[str, Any] = {}
        self._request = request
        self._manifest = manifest
        self._sweep = sweep
        self._variants: dict[object, _Variant] = {}
        self._launchers: dict[tuple[str, str], mpi.Launcher] = {}
        self._programs: dict[str, str] = {}
        self._lacks: dict[_Variant, str] = {}

    def variant(self, point: Point) -> _Variant:
        profile = str(point.get(PROFILE, ""))
        settings = {key: value for key, value in point.items() if key in self._manifest.specs}
        key = (profile, *settings.items())
        if key not in self._variants:
            where = self._manifest.table.where(f"bench.{self._sweep.name}")
            self._variants[key] = _Variant(open_variant(self._request, profile, settings, where))
        return self._variants[key]

    def _launcher(self, axes: Mapping[str, str]) -> mpi.Launcher:
        key = ranks, hosts = axes.get(RANKS, ""), axes.get(HOSTS, "")
        if key not in self._launchers:
            count = int(ranks) if ranks else None
            env = usable(self._request.env)
            self._launchers[key] = mpi.launcher(count, mpi.host_names(hosts), env)
        return self._launchers[key]

    def _on_path(self, name: str) -> str:
        if name not in self._programs:
            self._programs[name] = str(system.find_program(name, self._request.env) or "")
        return self._programs[name]

    def _ready(self, cell: BenchCell, variant: _Variant) -> ReadyCell:
        session = variant.session
        fields = {"python": sys.executable, "project": str(session.project.root), **cell.axes}

        def value(key: str) -> str:
            if key in fields and not key.startswith(template.ASSET_PREFIX):
                return fields[key]
            return variant.assets.expand({key: f"{{{key}}}"})[key]

        program = self._sweep.programs[cell.axes[PROGRAM]]
        # Only a target is started as ranks. A command has {ranks} to use as it likes.
        launcher, argv, env = mpi.Launcher(), [], {}
        target = template.expand(program.target, value)
        words = [template.expand(word, value) for word in program.words]
        variables = {name: template.expand(text, value) for name, text in program.env.items()}
        mentions = mentions_in(words, session.project.root, variables.values())
        files = [str(mention.path) for mention in mentions]
        stamp = variant.built_for(mentions)
        if target:
            stamp, folder = variant.built(target), session.folder
            if folder.path.name not in self.builds:
                self.builds[folder.path.name] = json.loads(folder.build_info.read_bytes())
            cell = cell._replace(build=folder.path.name)
            launcher = self._launcher(cell.axes)
            argv = [*stamp.emulator, stamp.targets[target].artifact]
            files.append(argv[-1])
            changed = run_environment(session, stamp, session.env).items()
            env = {name: text for name, text in changed if session.env.get(name) != text}
        elif words and (found := self._on_path(words[0])):
            files.append(found)
        files += (
            [t.artifact for t in stamp.targets.values() if t.kind == "library"] if stamp else []
        )
        argv += words
        gpus = variant.gpus[: int(cell.axes.get(RANKS, 1))]
        # These identifiers would hide every card from a rank on another machine.
        env |= {"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if gpus and launcher.is_local else {}
        env |= launcher.env
        env |= variables
        cell = cell._replace(command=process.command_line([*launcher.words, *argv]))
        sweep = self._sweep
        key = repr((cell, env, sweep.metric, sweep.numbers, sweep.warmup, sweep.repeats))
        return ReadyCell(cell, short_digest(key), launcher.words, argv, env, gpus, files)

    def prepare(self, point: Point) -> ReadyCell:
        """A cell that cannot be made ready has its final status."""
        cell, variant = blank_cell(point), self.variant(point)
        try:
            return self._ready(cell, variant)
        except BuildtoolError as error:
            if isinstance(error, MissingError):
                if variant not in self._lacks:
                    self._lacks[variant] = why_not_here(variant.session)
                if self._lacks[variant]:
                    return ReadyCell(cell._replace(status=SKIPPED, reason=self._lacks[variant]))
            see = f"see {error.log}" if isinstance(error, StepError) else error.cure
            reason = redact("; ".join(filter(None, (error.cause, see))))
            return ReadyCell(cell._replace(status=FAILED, reason=reason))
