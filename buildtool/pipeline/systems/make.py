"""Make as a build system. Each build works on its own copy of the sources, unless in place."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from buildtool.config.scripts import build_script_text
from buildtool.drivers import make, source_copy
from buildtool.errors import StepError, UsageError, suggestion
from buildtool.files import short_digest
from buildtool.pipeline.steps import run_build
from buildtool.pipeline.systems import BuildSystem, ProjectTests, Traits
from buildtool.pipeline.systems.make_state import (
    catch_up,
    command_of,
    made_files,
    rules_of,
    running_make,
    start_afresh,
    with_targets,
)
from buildtool.pipeline.workspace import Workspace
from buildtool.record.stamp import Stamp, watch, write_stamp
from buildtool.toolchain.variables import Changes, merged

if TYPE_CHECKING:
    from buildtool.config.project import Project
    from buildtool.pipeline.provide import Tools
    from buildtool.pipeline.session import Session
    from buildtool.toolchain.plan import Plan

_WARNING = r"(?i)\bwarning(?: #?\w[\w-]*)? ?:"
# An outer Make would hand its own flags and variables down through these.
_OUTER_MAKE = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES")
_TOOLKIT_HOMES = ("CUDA_HOME", "CUDA_PATH")


def _invocation(session: Session, tools: Tools) -> tuple[list[str], Changes]:
    """Return Make's command, and the environment through which it gets the toolchain."""
    from buildtool.drivers.tool_environment import tool_changes

    plan = tools.toolchain.plan
    changes = tool_changes(tools.toolchain, tools.dependencies, session.folder.tools)
    # A Makefile that sets these itself would else keep its /usr/local/cuda.
    homes = {name: changes.assign[name] for name in _TOOLKIT_HOMES if name in changes.assign}
    command, flags = make.invocation(plan, changes.apply(session.env), {**homes, **session.defines})
    given = {**plan.inherited.honoured, **changes.assign}
    flags = {name: f"{given.get(name, '')} {text}".strip() for name, text in flags.items()}
    return command, merged(changes, Changes(flags, _OUTER_MAKE))


def _run_make(workspace: Workspace, stamp: Stamp, goals: Sequence[str]) -> Stamp:
    command = partial(make.build_command, command_of(stamp), targets=goals)
    try:
        with running_make(workspace):
            output = run_build(workspace, stamp, command, workspace.source)
    except StepError as error:
        if unknown := make.unknown_goals(error.output, goals):
            cure = suggestion(unknown[0], stamp.targets)
            raise UsageError(f"there is no target '{unknown[0]}'", cure) from None
        raise
    for line in output.lines():
        if re.search(_WARNING, line):
            workspace.reporter.output(line)
    return with_targets(workspace, stamp)


def _artifact(workspace: Workspace, stamp: Stamp, name: str) -> str | None:
    """Return Make's name for a program or library that it has built, if it has."""
    path = stamp.targets[name].artifact if name in stamp.targets else ""
    if not path:
        return None
    real = (os.path.realpath(place) for place in (path, workspace.source))
    return Path(os.path.relpath(*real)).as_posix()


def _goals_for(workspace: Workspace, stamp: Stamp, name: str) -> Sequence[str] | None:
    """Return the goals that make `name`, or None if only the default ones can be expected to."""
    rules, path = rules_of(stamp), _artifact(workspace, stamp, name)
    if name in rules or "/" in name or make.is_object(name):
        return [name]
    if path in rules:
        return [path]
    if goals := stamp.private.get("origins", {}).get(name):
        return list(goals)
    env = workspace.step_env(stamp.build_env)
    if name != "all" and make.has_pattern_rule(command_of(stamp), name, workspace.source, env):
        return [name]
    return None


def _run_goals(workspace: Workspace, stamp: Stamp, goals: Sequence[str]) -> Stamp:
    """Run Make, and remember the goals of each program that appears without a rule of its own."""
    known = with_targets(workspace, stamp).targets
    stamp = _run_make(workspace, stamp, goals)
    if workspace.copies:
        source_copy.forget_removed_sources(workspace.folder)
    new = {name: list(goals) for name in stamp.targets if name not in known}
    origins = {**stamp.private.get("origins", {}), **new}
    return stamp._replace(private={**stamp.private, "origins": origins}) if new else stamp


def _is_in_a_subfolder(goals: Sequence[str] | None) -> bool:
    """Say whether these are the words that start the Makefile of another folder."""
    return list(goals or ())[:1] == ["-C"]


@contextmanager
def _testing(workspace: Workspace, stamp: Stamp) -> Iterator[None]:
    """Remember the programs that tests build through another folder's Makefile."""
    with running_make(workspace):
        yield
    command, after = command_of(stamp), with_targets(workspace, stamp)
    makefile, origins = command[command.index("-f") + 1], dict(stamp.private.get("origins", {}))
    for name in after.targets.keys() - stamp.targets.keys():
        folder, _, file = (_artifact(workspace, after, name) or "").rpartition("/")
        if (
            folder
            and (workspace.source / folder / makefile).is_file()
            and not make.is_nmake(command)
        ):
            origins[name] = ["-C", folder, file]
    if after.targets != stamp.targets:
        private = {**after.private, "origins": origins}
        write_stamp(workspace.folder.stamp, after._replace(private=private))


def _install(workspace: Workspace, stamp: Stamp, words: Sequence[str]) -> None:
    write_stamp(workspace.folder.stamp, _run_make(workspace, stamp, words))


class Make(BuildSystem):
    """Builds a project through GNU Make or NMake, which get the toolchain from the environment."""

    traits = Traits(
        title="Make",
        builds_among_sources=True,
        names_outputs=False,
        has_presets=False,
        conan_generators=("PkgConfigDeps",),
        how_to_install="name a target that makes a program or library as targets under [make]",
    )

    def configure(
        self, session: Session, tools: Tools, stamp: Stamp, before: Stamp | None
    ) -> Stamp:
        """Make cannot tell which objects a change of flags outdates, so any change drops all."""
        folder, settings, toolchain = session.folder, session.settings, tools.toolchain
        if settings.text("preset"):
            raise UsageError(f"{settings.cite('preset')}: Make has no presets", "leave it out")
        command, changes = _invocation(session, tools)
        asked = [settings[key] for key in ("build-type", "cuda.arch", "compiler")]
        given = (command, changes, tools.dependencies, asked, stamp.architectures)
        configuration = short_digest(
            repr((*given, toolchain.sdk_content))
            + repr((toolchain.compile_flags, toolchain.link_flags))
        )
        record = dict(before.private) if before else {}
        has_new_tools = record.get("tools", toolchain.identity) != toolchain.identity
        if not before or before.configuration != configuration or has_new_tools:
            folder.stamp.unlink(missing_ok=True)
            start_afresh(session.workspace, "what Make is given has changed")
            record = {}
        command, secrets = make.hide_secrets(command)
        programs = watch([*folder.tools.glob("bin/g++"), Path(command[0])])
        stamp = stamp._replace(
            configuration=configuration,
            private=record | {"command": command, "tools": toolchain.identity},
            build_env=merged(changes, Changes(secrets)),
            watched={**stamp.watched, **programs},
        )
        return with_targets(session.workspace, catch_up(session.workspace, stamp))

    def refresh(
        self, workspace: Workspace, stamp: Stamp, targets: Sequence[str], configure_only: bool
    ) -> Stamp | None:
        return catch_up(workspace, stamp)

    def check_targets(self, workspace: Workspace, stamp: Stamp, targets: Sequence[str]) -> None:
        """Only Make itself can tell what a pattern rule makes, so this refuses only flags."""
        if flags := [name for name in targets if name.startswith("-")]:
            cure = suggestion(flags[0], stamp.targets)
            raise UsageError(f"there is no target '{flags[0]}'", cure)

    def build(self, workspace: Workspace, stamp: Stamp, targets: Sequence[str]) -> Stamp:
        """A name without a rule may be that of a program which the default targets make."""
        routes = {name: _goals_for(workspace, stamp, name) for name in targets}
        apart = [route for route in routes.values() if route and _is_in_a_subfolder(route)]
        goals = [goal for route in routes.values() if route not in apart for goal in route or ()]
        if not targets or apart or None in routes.values():
            stamp = _run_make(workspace, stamp, workspace.default_targets)
            # Make may know a way to a program that the default targets have left as it was.
            others = [name for name, route in routes.items() if route is None and name != "all"]
            goals += [_artifact(workspace, stamp, name) or name for name in others]
        for words in filter(None, [list(dict.fromkeys(goals)), *apart]):
            stamp = _run_goals(workspace, stamp, words)
        return stamp

    def install(
        self, session: Session, stamp: Stamp, root: Path, for_tests: Callable[[], Sequence[str]]
    ) -> list[str]:
        """An `install` target may write anywhere, so it is run only if the manifest names it."""
        from buildtool.pipeline.systems.make_install import run_install_targets
        from buildtool.pipeline.systems.make_products import copy_products, note_other_goals

        workspace = session.workspace
        if session.project.manifest.make.install:
            return run_install_targets(session, stamp, root, partial(_install, workspace, stamp))
        if "install" in rules_of(stamp):
            session.reporter.note(
                "packing only programs and libraries; if the Makefile's `install` honours DESTDIR, "
                'pack what it installs with install = "install" under [make] in the manifest'
            )
        # An earlier command may have built programs that the default targets leave as they are.
        origins = stamp.private.get("origins", {})
        of_tests = {name for name, goals in origins.items() if _is_in_a_subfolder(goals)}
        paths = {n: _artifact(workspace, stamp, n) for n in stamp.targets if n not in of_tests}
        known = [
            n for n, path in paths.items() if path and (path in rules_of(stamp) or n in origins)
        ]
        stamp = self.build(workspace, stamp, known) if known else stamp
        note_other_goals(workspace, stamp, {name: paths[name] for name in known}, for_tests())
        copy_products(
            [t for n, t in stamp.targets.items() if t.artifact and n not in of_tests], root
        )
        return []

    def tests(self, session: Session, stamp: Stamp) -> ProjectTests:
        """A Makefile's own test is its `check` target, or else its `test` target."""
        from buildtool.config.building import SmokeTest
        from buildtool.pipeline.systems.make_tests import MakeTests

        usual = [goal for goal in ("check", "test") if goal in rules_of(stamp)][:1]
        questions = MakeTests(session, stamp, command_of(stamp))
        return ProjectTests(
            cwd=session.source,
            ctest_folder=None,
            target_command=command_of(stamp),
            default_tests={
                f"make-{goal}": SmokeTest(make=(goal,), labels=("smoke",)) for goal in usual
            },
            targets_for=questions.targets_for,
            watch_goals=questions.watch_goals,
            running=partial(_testing, session.workspace, stamp),
        )

    def loose_libraries(self, workspace: Workspace, stamp: Stamp) -> list[Path]:
        """A Makefile gives a program a run path only if its author has thought of it."""
        if not any(".so" in Path(each.artifact).suffixes for each in stamp.targets.values()):
            return []
        files = made_files(workspace, stamp)
        return [path for path in files if ".so" in path.suffixes and path.is_file()]

    def commands(self, session: Session, plan: Plan, jobs: int) -> list[list[str]]:
        options = session.project.manifest.make
        command, _ = make.invocation(plan, session.env, session.defines)
        return [make.build_command(command, jobs if options.parallel else 1, options.targets)]

    def compile_flags(self, session: Session) -> str:

        given = [session.env.get("CFLAGS", ""), session.env.get("CXXFLAGS", "")]
        makefile = build_script_text(session.project.entry)
        return " ".join([makefile, *given, *session.defines.values()])

    def check_program(self, session: Session, plan: Plan | None) -> None:
        """MSVC brings NMake, so only other compilers need a Make to be installed."""
        if not (plan and plan.compiler.family == "msvc"):
            make.find_make(session.project, session.env, msvc=False)

    def requires_cuda(self, project: Project) -> bool:
        return False

    def fetches_dependencies(self, project: Project) -> bool:
        return False
