"""Configure a build folder with the tools that were provided, and write its stamp."""

from __future__ import annotations

from buildtool.drivers import cmake
from buildtool.files import short_digest, write_if_changed
from buildtool.pipeline.portability import warn_if_tuned_for_this_machine
from buildtool.pipeline.provide import Tools
from buildtool.pipeline.session import Session
from buildtool.record.build_info import write_build_info
from buildtool.record.stamp import Stamp, read_stamp, watch, write_stamp
from buildtool.toolchain.assemble import Toolchain


def _drop_foreign_objects(session: Session, toolchain: Toolchain) -> None:
    """Empty a folder that other tools built, or that was built somewhere else."""
    folder = session.folder
    generator = toolchain.plan.generator.title
    identity = short_digest(
        repr((toolchain.identity, generator, session.project.entry, session.copies, folder))
    )
    if folder.identity.is_file() and folder.identity.read_bytes() != identity.encode():
        reason = f"the tools, their flags or the place of {folder.path} changed"
        session.workspace.empty_folder(reason)
    write_if_changed(folder.identity, identity)


def configure(session: Session, tools: Tools, digest: str) -> Stamp:
    """Have the build system configure the folder for the request that has this `digest`."""
    folder, toolchain = session.folder, tools.toolchain
    plan, before = toolchain.plan, read_stamp(folder.stamp)
    defined = sorted(name.partition(":")[0] for name in session.defines)
    if dropped := [name for name in before.defined if name not in defined] if before else []:
        session.reporter.note(
            f"configuring without -D {', '.join(dropped)}, which the last command had: "
            "give a -D each time, or put it under [defines] in the manifest"
        )
    _drop_foreign_objects(session, toolchain)
    stamp = Stamp(
        request=digest,
        watched=tools.watched,
        system=session.project.system,
        configuration="",
        cmake=str(plan.cmake.path),
        config=cmake.configuration_name(plan),
        architectures=plan.architectures,
        build_env=toolchain.build_env,
        run_env=tools.run_env,
        absent_libraries=toolchain.absent_libraries,
        emulator=toolchain.emulator,
        defined=defined,
    )
    stamp = session.system.configure(session, tools, stamp, before)
    write_build_info(folder.build_info, plan)
    stamp = stamp._replace(watched={**stamp.watched, **watch([folder.build_info])})
    write_stamp(folder.stamp, stamp)
    if session.request.compile_only:
        warn_if_tuned_for_this_machine(session)
    return stamp
