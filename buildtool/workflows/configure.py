"""Configure a build folder. An unchanged build never imports this."""

from __future__ import annotations

from buildtool.drivers import cmake, cmake_targets
from buildtool.drivers.step import Step, run_step
from buildtool.drivers.toolchain_file import toolchain_text
from buildtool.errors import UsageError
from buildtool.files import remove_tree, short_digest, write_atomic, write_if_changed
from buildtool.record.build_info import write_build_info
from buildtool.record.layout import BuildFolder
from buildtool.record.stamp import Stamp, watch, write_stamp
from buildtool.toolchain.provide import Toolchain
from buildtool.workflows.session import Session
from buildtool.workflows.toolchain import working_toolchain


def _drop_foreign_objects(session: Session, toolchain: Toolchain) -> None:
    """Empty a folder that other tools built, or that was built somewhere else."""
    folder = session.folder
    generator = toolchain.plan.generator.title
    identity = short_digest(repr((toolchain.identity, generator, session.project.root, folder)))
    if folder.identity.is_file() and folder.identity.read_bytes() != identity.encode():
        session.reporter.note(f"the tools or the place of {folder.path} changed: building afresh")
        folder.stamp.unlink(missing_ok=True)
        for entry in folder.path.iterdir():
            if entry not in (folder.state, folder.log, folder.path / ".gitignore"):
                remove_tree(entry)
    write_atomic(folder.identity, identity)


def _run_cmake(session: Session, toolchain: Toolchain, command: list[str]) -> None:
    folder = session.folder
    folder.stamp.unlink(missing_ok=True)
    cmake.forget_configuration(folder)
    cmake_targets.ask_for_targets(folder)
    step = Step("configuring", command, toolchain.build_env.apply(session.env), folder.log)
    outcome = run_step(step, session.reporter)
    if not outcome.ok:
        raise step.failure(outcome)
    for line in cmake.warnings_in(outcome.output):
        session.reporter.output(line)


def _stamp(toolchain: Toolchain, folder: BuildFolder, request: str, configuration: str) -> Stamp:
    plan = toolchain.plan
    return Stamp(
        request=request,
        watched=watch([*toolchain.inputs, folder.toolchain_file, folder.build_info]),
        configuration=configuration,
        cmake=str(plan.cmake.path),
        config=cmake.configuration_name(plan),
        architectures=plan.architectures,
        build_env=toolchain.build_env,
        run_env=toolchain.run_env,
        absent_libraries=toolchain.absent_libraries,
        emulator=toolchain.emulator,
    )


def configure(session: Session, request: str, before: Stamp | None) -> tuple[Stamp, int]:
    """Plan again, and run CMake if that changes anything. Returns the bytes downloaded too."""
    folder = session.folder
    if not (session.project.root / "CMakeLists.txt").is_file():
        raise UsageError(
            f"{session.project.root} has no CMakeLists.txt", "keep the manifest beside that file"
        )
    toolchain = working_toolchain(session, session.wanted())
    _drop_foreign_objects(session, toolchain)
    text = toolchain_text(toolchain, folder.path)
    command = cmake.configure_command(toolchain.plan, folder, session.defines)
    configuration = short_digest(repr((text, command, toolchain.sdk_content)))
    write_if_changed(folder.toolchain_file, text)
    if not (before and before.configuration == configuration and cmake.is_configured(folder)):
        _run_cmake(session, toolchain, command)
    write_build_info(folder.build_info, toolchain.plan)
    stamp = _stamp(toolchain, folder, request, configuration)
    write_stamp(folder.stamp, stamp)
    return stamp, toolchain.sdk.downloaded_bytes if toolchain.sdk else 0
