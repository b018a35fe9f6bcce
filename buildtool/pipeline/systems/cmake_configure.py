"""Run CMake on a project, whatever that project assumes."""

from __future__ import annotations

from collections.abc import Iterable

from buildtool.config.presets import preset_files
from buildtool.drivers import cmake, cmake_targets, hook, source_tree, subprojects
from buildtool.drivers.step import Step
from buildtool.errors import BuildtoolError, StepError, UsageError
from buildtool.files import short_digest, write_if_changed
from buildtool.pipeline.provide import Tools
from buildtool.pipeline.session import Session
from buildtool.pipeline.steps import run_checked
from buildtool.record.layout import STATE_NAME
from buildtool.record.stamp import Stamp, watch
from buildtool.toolchain.variables import Changes, merged

# As a variable of the environment it reaches the projects that this one fetches, too.
_OLD_POLICIES = Changes({"CMAKE_POLICY_VERSION_MINIMUM": "3.5"})
_NEEDS_OLD_POLICIES = "Compatibility with CMake < 3.5 has been removed"
# Ninja may outlast a smaller difference between two clocks.
_LONGEST_SKEW_SECONDS = 600


def _repeat_messages(session: Session, lines: Iterable[str]) -> None:
    """Pass on what buildtool's hook said while CMake ran, which may also explain a failure."""
    for kind, text in hook.messages_in(lines):
        (session.reporter.warn if kind == "warning" else session.reporter.note)(text)


def _run(session: Session, command: list[str], changes: Changes) -> None:
    folder, reporter = session.folder, session.reporter
    cmake.forget_configuration(folder)
    cmake_targets.ask_for_targets(folder)
    env = session.workspace.step_env(changes)
    try:
        output = run_checked(session.workspace, Step("configuring", command, env, folder.log))
    except StepError as error:
        _repeat_messages(session, error.output.splitlines())
        raise
    if STATE_NAME not in cmake.cached(folder).get("CMAKE_TOOLCHAIN_FILE", ""):
        raise UsageError(
            f"the project sets {cmake.HOOK_VARIABLE}, through which it would get the toolchain",
            f"add -D CMAKE_TOOLCHAIN_FILE={folder.toolchain_file.as_posix()}",
        )
    _repeat_messages(session, output.lines())
    for line in cmake.warnings_in(output.lines()):
        reporter.output(line)


def _run_allowing_old_policies(session: Session, command: list[str], changes: Changes) -> None:
    """Run CMake, and again with older policies if it needs them."""
    try:
        _run(session, command, changes)
    except StepError as error:
        if _NEEDS_OLD_POLICIES not in error.output:
            raise
        session.reporter.note(
            "the project asks for a CMake older than 3.5, which CMake 4 refuses: "
            "setting CMAKE_POLICY_VERSION_MINIMUM=3.5"
        )
        _run(session, command, merged(changes, _OLD_POLICIES))


def _source_states(session: Session) -> dict[str, str]:
    project = session.project
    watched = not (session.copies or project.shipped)
    states = (
        source_tree.snapshot(project.root, project.build_root, at_most=20_000) if watched else {}
    )
    # `package` may be writing there meanwhile.
    return {name: state for name, state in states.items() if name.partition("/")[0] != "dist"}


def _warn_of_writes(session: Session, before: dict[str, str], config: str) -> None:
    """Two builds that write the same file among the sources would take each other's."""
    folder, root = session.folder, session.project.root
    written = [name for name, state in _source_states(session).items() if before.get(name) != state]
    targets = cmake_targets.read_targets(folder, cmake_targets.latest_description(folder), config)
    for path in (root / target.artifact for target in targets.values() if target.artifact):
        if path.is_relative_to(root) and not path.is_relative_to(folder.path):
            written.append(path.relative_to(root).as_posix())
    if written:
        session.reporter.warn(
            f"the project writes {written[0]} among its sources, where builds with other settings "
            "overwrite it: --set copy=true gives each build its own copy"
        )


def _refuse_files_from_the_future(session: Session) -> None:
    """Ninja would run CMake a hundred times over, and then give up."""
    seconds, path = cmake_targets.furthest_ahead(session.folder)
    rules = session.folder.path / "build.ninja"
    if seconds > _LONGEST_SKEW_SECONDS and rules.is_file() and b"RERUN_CMAKE" in rules.read_bytes():
        raise BuildtoolError(
            f"{path} is dated {seconds / 60:.0f} minutes in the future, so Ninja would never "
            "finish configuring",
            "`touch` such files, or correct the clock of this machine or its file server; "
            "--set copy=true builds from a copy of the sources with today's dates",
        )


def _drop_outdated_subprojects(session: Session, choices: str) -> None:
    """ExternalProject builds a subproject once, and would not notice that `choices` changed."""
    folder = session.folder
    record = folder.state / "subproject-choices"
    if folder.subproject_mark.exists() and record.is_file() and record.read_text() != choices:
        session.workspace.empty_folder("the subprojects were built with other settings")
    write_if_changed(record, choices)


def configure_cmake(session: Session, tools: Tools, stamp: Stamp, before: Stamp | None) -> Stamp:
    """Run CMake, unless the folder is already configured in this very way."""
    folder, toolchain, found = session.folder, tools.toolchain, tools.dependencies
    users_hook = cmake.users_hook(toolchain.plan, session.defines)
    write_if_changed(
        folder.hook, hook.hook_text(toolchain, folder, found.toolchain_file, users_hook)
    )
    configuring, building = subprojects.environments(toolchain, found, folder.tools)
    # A subproject's need of older policies would show only in the middle of the build.
    building = merged(building, _OLD_POLICIES)
    scripts = (folder.toolchain_file, folder.hook)
    command = cmake.configure_command(toolchain.plan, session.source, folder, session.defines)
    presets = watch(preset_files(session.project.source) if session.settings.text("preset") else ())
    texts = [path.read_bytes() for path in scripts]
    configuration = short_digest(repr((texts, command, toolchain.sdk_content, found, presets)))
    _drop_outdated_subprojects(session, short_digest(repr((texts[0], building, stamp.config))))
    if session.copies:
        session.workspace.refresh_copy()
    if (
        not before
        or before.configuration != configuration
        or not cmake.is_configured(folder)
        or cmake_targets.is_outdated(folder)
    ):
        folder.stamp.unlink(missing_ok=True)
        sources = _source_states(session)
        _run_allowing_old_policies(session, command, configuring)
        _refuse_files_from_the_future(session)
        _warn_of_writes(session, sources, stamp.config)
    watched = {**stamp.watched, **presets, **watch([*scripts, *folder.tools.glob("bin/g++")])}
    return stamp._replace(configuration=configuration, build_env=building, watched=watched)
