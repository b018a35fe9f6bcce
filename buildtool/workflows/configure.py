"""Configure a build folder. An unchanged build never imports this."""

from __future__ import annotations

from pathlib import Path

from buildtool.config.building import MAKE
from buildtool.drivers import cmake, conan, make, mirror
from buildtool.drivers.conan import Dependencies
from buildtool.drivers.step import Step
from buildtool.drivers.tool_environment import merged, tool_changes
from buildtool.errors import UsageError
from buildtool.files import remove_tree, short_digest, write_atomic
from buildtool.host import system
from buildtool.record.build_info import write_build_info
from buildtool.record.stamp import Stamp, watch, write_stamp
from buildtool.toolchain.environment import Changes
from buildtool.toolchain.provide import Toolchain
from buildtool.workflows.configure_cmake import configure_cmake
from buildtool.workflows.portability import warn_if_tuned_for_this_machine
from buildtool.workflows.session import Session
from buildtool.workflows.steps import run_checked
from buildtool.workflows.toolchain import working_toolchain

# An outer Make would hand its own flags and variables down through these.
_OUTER_MAKE = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES")
_TOOLKIT_HOMES = ("CUDA_HOME", "CUDA_PATH")


def _drop_foreign_objects(session: Session, toolchain: Toolchain) -> None:
    """Empty a folder that other tools built, or that was built somewhere else."""
    folder = session.folder
    generator = toolchain.plan.generator.title
    identity = short_digest(
        repr((toolchain.identity, generator, session.project.entry, session.copies, folder))
    )
    if folder.identity.is_file() and folder.identity.read_bytes() != identity.encode():
        session.reporter.note(f"the tools or the place of {folder.path} changed: building afresh")
        folder.stamp.unlink(missing_ok=True)
        for entry in folder.path.iterdir():
            if entry not in (folder.state, folder.log, folder.path / ".gitignore"):
                remove_tree(entry)
    write_atomic(folder.identity, identity)


def install_dependencies(session: Session, toolchain: Toolchain) -> Dependencies:
    """Install what the project's conanfile requires, if it has one."""
    conanfile = conan.find_conanfile(session.project, session.settings)
    if conanfile is None:
        return Dependencies()
    folder = session.folder
    remove_tree(folder.path / "conan")
    command = conan.prepare_install(toolchain, conanfile, folder, session.request.offline)
    env = session.step_env(toolchain.build_env)
    run_checked(session, Step("installing Conan packages", command, env, folder.log))
    return conan.read_dependencies(folder)


def loading(dependencies: Dependencies) -> Changes:
    """What lets a program find the shared libraries among its dependencies."""
    windows = system.OS == "windows"
    folders = dependencies.program_dirs if windows else dependencies.library_dirs
    return Changes(prepend={system.LIBRARY_PATH_VARIABLE: [str(folder) for folder in folders]})


def _configure_make(
    session: Session, toolchain: Toolchain, found: Dependencies, stamp: Stamp, before: Stamp | None
) -> Stamp:
    """Make cannot tell which objects a change of flags outdates, so any change drops them all."""
    folder = session.folder
    if session.settings.text("preset"):
        raise UsageError(f"{session.settings.cite('preset')}: Make has no presets", "leave it out")
    changes = tool_changes(toolchain, found, folder.tools)
    # A Makefile that sets these itself would else keep its /usr/local/cuda.
    homes = {name: changes.assign[name] for name in _TOOLKIT_HOMES if name in changes.assign}
    command, flags = make.invocation(
        toolchain.plan, changes.apply(session.env), {**homes, **session.defines}
    )
    given = {**toolchain.plan.inherited.honoured, **changes.assign}
    flags = {name: f"{given.get(name, '')} {text}".strip() for name, text in flags.items()}
    changes = merged(changes, Changes(flags, _OUTER_MAKE))
    settings = toolchain.plan.wanted.settings
    asked = [settings[key] for key in ("build-type", "cuda.arch", "compiler")]
    configuration = short_digest(
        repr((command, changes, found, asked, stamp.architectures, toolchain.sdk_content))
        + repr((toolchain.compile_flags, toolchain.link_flags))
    )
    if not before or before.configuration != configuration:
        folder.stamp.unlink(missing_ok=True)
        if folder.copy.exists():
            session.reporter.note("what Make is given has changed: building afresh")
        mirror.discard(folder)
    scripts = watch(folder.tools.glob("bin/g++"))
    return stamp._replace(
        configuration=configuration,
        make=command,
        build_env=changes,
        watched={**stamp.watched, **scripts, **watch([Path(command[0])])},
    )


def configure(session: Session, request: str, before: Stamp | None) -> tuple[Stamp, int]:
    """Plan again, and configure if that changes anything. Returns the bytes downloaded too."""
    folder, project = session.folder, session.project
    project.require_entry()
    toolchain = working_toolchain(session, session.wanted())
    plan = toolchain.plan
    _drop_foreign_objects(session, toolchain)
    inputs = watch([*toolchain.inputs, *conan.candidates(project)])
    found = install_dependencies(session, toolchain)
    stamp = Stamp(
        request=request,
        watched=inputs | watch(found.packages),
        configuration="",
        cmake=str(plan.cmake.path),
        config=cmake.configuration_name(plan),
        architectures=plan.architectures,
        build_env=toolchain.build_env,
        run_env=merged(loading(found), toolchain.run_env),
        absent_libraries=toolchain.absent_libraries,
        emulator=toolchain.emulator,
    )
    finish = _configure_make if project.system == MAKE else configure_cmake
    stamp = finish(session, toolchain, found, stamp, before)
    write_build_info(folder.build_info, plan)
    stamp = stamp._replace(watched={**stamp.watched, **watch([folder.build_info])})
    write_stamp(folder.stamp, stamp)
    if session.request.compile_only:
        warn_if_tuned_for_this_machine(session)
    return stamp, toolchain.sdk.downloaded_bytes if toolchain.sdk else 0
