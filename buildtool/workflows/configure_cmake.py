"""Run CMake on a project, whatever that project assumes."""

from __future__ import annotations

from buildtool.config.presets import preset_files
from buildtool.drivers import cmake, cmake_targets, hook, mirror
from buildtool.drivers.conan import Dependencies
from buildtool.drivers.step import Step
from buildtool.drivers.tool_environment import merged
from buildtool.drivers.toolchain_file import toolchain_text
from buildtool.errors import StepError, UsageError
from buildtool.files import short_digest, write_if_changed
from buildtool.record.layout import STATE_NAME
from buildtool.record.stamp import Stamp, watch
from buildtool.toolchain.environment import Changes
from buildtool.toolchain.provide import Toolchain
from buildtool.workflows.session import Session
from buildtool.workflows.steps import run_checked

# As a variable of the environment it reaches the projects that this one fetches, too.
_OLD_POLICIES = Changes({"CMAKE_POLICY_VERSION_MINIMUM": "3.5"})
_NEEDS_OLD_POLICIES = "Compatibility with CMake < 3.5 has been removed"


def _run(session: Session, command: list[str], changes: Changes) -> None:
    folder, reporter = session.folder, session.reporter
    cmake.forget_configuration(folder)
    cmake_targets.ask_for_targets(folder)
    output = run_checked(
        session, Step("configuring", command, session.step_env(changes), folder.log)
    )
    if STATE_NAME not in cmake.cached(folder).get("CMAKE_TOOLCHAIN_FILE", ""):
        raise UsageError(
            f"the project sets {cmake.HOOK_VARIABLE}, through which it would get the toolchain",
            f"add -D CMAKE_TOOLCHAIN_FILE={folder.toolchain_file.as_posix()}",
        )
    for kind, text in hook.messages_in(output):
        (reporter.warn if kind == "warning" else reporter.note)(text)
    for line in cmake.warnings_in(output):
        reporter.output(line)


def _run_leniently(session: Session, command: list[str], changes: Changes) -> Changes:
    """Returns the environment that it took."""
    try:
        _run(session, command, changes)
    except StepError as error:
        if _NEEDS_OLD_POLICIES not in error.output:
            raise
        session.reporter.note(
            "the project asks for a CMake older than 3.5, which CMake 4 refuses: "
            "setting CMAKE_POLICY_VERSION_MINIMUM=3.5"
        )
        changes = merged(changes, _OLD_POLICIES)
        _run(session, command, changes)
    return changes


def _sources(session: Session) -> dict[str, str]:
    project = session.project
    watched = not (session.copies or project.shipped)
    states = mirror.snapshot(project.root, project.build_root, at_most=20_000) if watched else {}
    # `package` may be writing there meanwhile.
    return {name: state for name, state in states.items() if name.partition("/")[0] != "dist"}


def _warn_of_writes(session: Session, before: dict[str, str], config: str) -> None:
    """Two builds that write the same file among the sources would take each other's."""
    folder, root = session.folder, session.project.root
    written = [name for name, state in _sources(session).items() if before.get(name) != state]
    targets = cmake_targets.read_targets(folder, cmake_targets.latest_description(folder), config)
    for path in (root / target.artifact for target in targets.values() if target.artifact):
        if path.is_relative_to(root) and not path.is_relative_to(folder.path):
            written.append(path.relative_to(root).as_posix())
    if written:
        session.reporter.warn(
            f"the project writes {written[0]} among its sources, where builds with other settings "
            "overwrite it: --set copy=true gives each build its own copy"
        )


def configure_cmake(
    session: Session, toolchain: Toolchain, found: Dependencies, stamp: Stamp, before: Stamp | None
) -> Stamp:
    folder, project = session.folder, session.project
    if session.copies:
        mirror.refresh(project.root, project.build_root, folder)
    users_hook = cmake.users_hook(toolchain.plan, session.defines)
    texts = {
        folder.toolchain_file: toolchain_text(toolchain, folder.path),
        folder.hook: hook.hook_text(toolchain, folder, found.toolchain_file, users_hook),
    }
    command = cmake.configure_command(toolchain.plan, session.source, folder, session.defines)
    presets = watch(preset_files(project.source) if session.settings.text("preset") else ())
    configuration = short_digest(repr((texts, command, toolchain.sdk_content, found, presets)))
    for path, text in texts.items():
        write_if_changed(path, text)
    changes = toolchain.build_env
    if before and before.configuration == configuration and cmake.is_configured(folder):
        if _OLD_POLICIES.assign.items() <= before.build_env.assign.items():
            changes = merged(changes, _OLD_POLICIES)
    else:
        folder.stamp.unlink(missing_ok=True)
        sources = _sources(session)
        changes = _run_leniently(session, command, changes)
        _warn_of_writes(session, sources, stamp.config)
    watched = {**stamp.watched, **presets, **watch(texts)}
    return stamp._replace(configuration=configuration, build_env=changes, watched=watched)
