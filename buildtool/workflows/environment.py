"""Give the toolchain to any other build: `exec` and `env`."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool import process
from buildtool.drivers.tool_environment import merged, tool_changes
from buildtool.drivers.toolchain_file import toolchain_text
from buildtool.errors import MissingError, UsageError
from buildtool.files import write_if_changed
from buildtool.record.layout import BuildFolder
from buildtool.toolchain.environment import Changes
from buildtool.toolchain.provide import Toolchain
from buildtool.workflows.configure import install_dependencies, loading
from buildtool.workflows.request import Request
from buildtool.workflows.session import ASSIGNED_VARIABLE, Session, holding, open_session
from buildtool.workflows.toolchain import working_toolchain


class Environment(NamedTuple):
    """Variables to `assign` and to `unset`, and folders to `prepend` to lists such as PATH."""

    profile: str
    assign: dict[str, str]
    unset: list[str]
    prepend: dict[str, list[str]]


def _for_other_tools(toolchain: Toolchain, folder: BuildFolder) -> Changes:
    """What CMake and PyTorch's extensions read."""
    write_if_changed(folder.toolchain_file, toolchain_text(toolchain, folder.path))
    variables = {"CMAKE_TOOLCHAIN_FILE": str(folder.toolchain_file)}
    if names := toolchain.plan.architectures:
        variables["CUDAARCHS"] = ";".join(names)
        variables["TORCH_CUDA_ARCH_LIST"] = ";".join(map(_as_torch_says, names))
    return Changes(variables)


def _as_torch_says(name: str) -> str:
    number, _, kind = name.partition("-")
    point = len(number.rstrip("af")) - 1
    return f"{number[:point]}.{number[point:]}{'' if kind == 'real' else '+PTX'}"


def _prepared(request: Request | None) -> tuple[Session, Changes]:
    session = open_session(request or Request(), or_shipped=False)
    for name in session.defines:
        raise UsageError(f"-D {name} has no effect here", "give it to the build's own command")
    # A folder of its own, so that the tools stay as they are whatever is built meanwhile.
    path = session.folder.path
    folder = BuildFolder(path.with_name(f"{path.name}-env"))
    session = session._replace(folder=folder)
    with holding(folder, session.reporter):
        toolchain = working_toolchain(session, session.wanted())
        found = install_dependencies(session, toolchain)
        changes = merged(
            loading(found),
            toolchain.run_env,
            tool_changes(toolchain, found, folder.tools),
            _for_other_tools(toolchain, folder),
        )
    ours = changes.assign.keys() - toolchain.build_env.assign.keys()
    return session, merged(changes, Changes({ASSIGNED_VARIABLE: " ".join(sorted(ours))}))


def env(request: Request | None = None) -> Environment:
    """Fetch and check the toolchain, and say how to put a shell inside it."""
    session, changes = _prepared(request)
    outer = session.request.env
    stale = outer.get(ASSIGNED_VARIABLE, "").split()
    unset = {name for name in (*changes.drop, *stale) if name in outer} - changes.assign.keys()
    prepend = {name: list(folders) for name, folders in changes.prepend.items() if folders}
    return Environment(session.profile.name, dict(changes.assign), sorted(unset), prepend)


def execute(request: Request | None, argv: Sequence[str], *, stdout_to_stderr: bool = False) -> int:
    """Run a command inside the toolchain, in the request's folder, and return its exit status."""
    if not argv:
        raise UsageError("no command was given", "write `buildtool exec -- COMMAND`")
    session, changes = _prepared(request)
    variables = session.step_env(changes)
    # This command has the user's terminal, so git may ask for a password.
    if "GIT_TERMINAL_PROMPT" not in session.env:
        del variables["GIT_TERMINAL_PROMPT"]
    cwd = Path(session.request.directory).absolute()
    # Windows would look for the program on this process's PATH.
    named = cwd / argv[0] if {"/", "\\"} & set(argv[0]) else argv[0]
    program = shutil.which(named, path=variables.get("PATH", ""))
    if program is None:
        raise MissingError(f"there is no program {argv[0]}", "check its name, and PATH")
    session.reporter.detail(f"$ {process.command_line(argv)}")
    return process.interact(
        [program, *argv[1:]], cwd=cwd, env=variables, stdout_to_stderr=stdout_to_stderr
    )
