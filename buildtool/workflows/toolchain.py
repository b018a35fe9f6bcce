"""Get a working toolchain for a session: plan, fetch, probe, and plan once more if that fails."""

from __future__ import annotations

from dataclasses import replace

from buildtool.config.schema import AUTO
from buildtool.errors import UsageError
from buildtool.files import write_if_changed
from buildtool.host import system
from buildtool.host.compilers import Compiler
from buildtool.record.layout import BuildFolder
from buildtool.toolchain.compiler import NoCompilerError
from buildtool.toolchain.plan import Plan, Wanted, make_plan
from buildtool.toolchain.probe import ProbeError, confirm
from buildtool.toolchain.provide import Toolchain, assemble, fetch_sdk
from buildtool.workflows.session import Session

# cl.exe and link.exe stop at paths of 260 characters, whatever Windows' long-path setting says.
# Below these, CMake's trial compiles and the SDK's deepest headers still fit.
_LONGEST_ON_WINDOWS = {"build folder": 150, "store": 130}


def _check_lengths(session: Session, plan: Plan) -> None:
    places = [
        (
            "build folder",
            session.folder.path,
            "move the project to a shorter path, or give it a drive letter with `subst`",
        )
    ]
    if plan.sdk:
        store = system.cache_dir(session.env)
        places.append(("store", store, "set BUILDTOOL_CACHE_DIR to a shorter path"))
    for what, path, cure in places:
        if len(str(path)) > _LONGEST_ON_WINDOWS[what]:
            raise UsageError(
                f"{path}: the {what}'s path has {len(str(path))} characters, and the compiler "
                f"cannot work in one of more than {_LONGEST_ON_WINDOWS[what]}",
                cure,
            )


def _check_paths(session: Session, plan: Plan) -> None:
    """Refuse the characters that CMake, Make or the linker would take for syntax."""
    unusable = ';"\n' + ("" if system.OS == "windows" else "\\")
    if plan.sdk:
        unusable += ",$" if system.OS == "windows" else ",$:"
    if session.settings.text("generator") == "make":
        unusable += "#$" if system.OS == "windows" else "#$:"
    places = [(session.project.root, "move the project"), (session.folder.path, "move the project")]
    if plan.sdk or plan.ccache:
        places.append((system.cache_dir(session.env), "set BUILDTOOL_CACHE_DIR"))
    for path, cure in places:
        for character in sorted(set(unusable) & set(str(path))):
            raise UsageError(
                f"{path}: build tools cannot work in a path with {character!r} in it",
                f"{cure} to a path without it",
            )


def _claim(folder: BuildFolder) -> None:
    if not folder.state.is_dir() and folder.path.is_dir() and any(folder.path.iterdir()):
        raise UsageError(
            f"{folder.path} holds files that buildtool did not put there",
            "move them away, or choose another profile",
        )
    folder.state.mkdir(parents=True, exist_ok=True)
    write_if_changed(folder.path / ".gitignore", "*\n")


def _provide(session: Session, plan: Plan) -> Toolchain:
    _check_paths(session, plan)
    if system.OS == "windows":
        _check_lengths(session, plan)
    for note in plan.notes:
        session.reporter.note(note)
    for warning in plan.warnings:
        session.reporter.warn(warning)
    _claim(session.folder)
    sdk = fetch_sdk(plan, session.reporter, session.request.offline)
    return assemble(plan, sdk, session.folder.sdk_link)


def _second_plan(first: Plan, failure: ProbeError) -> Plan:
    """The pinned compiler brings its own C library headers, so it cures what others cannot."""
    settings = first.wanted.settings
    free_to_choose = settings.text("compiler") == AUTO and not first.inherited.honoured
    if not free_to_choose or first.compiler.pinned or settings.words("sanitize"):
        raise failure

    def objection(compiler: Compiler) -> str:
        return "" if compiler.pinned else "was passed over after a failed probe"

    try:
        return make_plan(first.wanted, objection)._replace(notes=())
    except NoCompilerError:
        raise failure from None


def working_toolchain(session: Session, wanted: Wanted) -> Toolchain:
    """Call this while holding the build folder."""
    first = _provide(session, make_plan(wanted))
    try:
        confirm(first)
    except ProbeError as failure:
        plan = _second_plan(first.plan, failure)
        session.reporter.warn(f"{failure.summary}: using {plan.compiler} instead")
    else:
        return first
    second = _provide(session, plan)
    confirm(second)
    if first.sdk and second.sdk:
        both = first.sdk.downloaded_bytes + second.sdk.downloaded_bytes
        return second._replace(sdk=replace(second.sdk, downloaded_bytes=both))
    return second
