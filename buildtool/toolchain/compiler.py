"""Choose the one compiler that serves C, C++ and nvcc's host side."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from buildtool.config.schema import AUTO, COMPILER_FAMILIES
from buildtool.config.settings import Settings
from buildtool.errors import MissingError, UsageError, suggestion
from buildtool.host import compilers, system
from buildtool.host.compilers import Compiler
from buildtool.host.tools import parse_version
from buildtool.sdk import catalog

# Says why a compiler will not do, or nothing if it will.
Objection = Callable[[Compiler], str]

_LAUNCHERS = ("ccache", "sccache", "distcc")
_INSTALL = {
    "gcc": "install g++ (on Debian and Ubuntu: apt install g++)",
    "clang": "install clang (on Debian and Ubuntu: apt install clang)",
    "msvc": "build on Windows",
}


class NoCompilerError(MissingError):
    """No compiler on this machine will do, as opposed to a named one that is broken."""


class CompilerChoice(NamedTuple):
    """`passed_over` has a sentence for each compiler that came first and would not do."""

    compiler: Compiler
    reason: str
    passed_over: tuple[str, ...]


def _locate(name: str, env: Mapping[str, str]) -> Path | None:
    if os.path.dirname(name):
        return Path(name).absolute() if os.path.isfile(name) else None
    return system.find_program(name, env)


def _in_variable(variable: str, env: Mapping[str, str]) -> list[str]:
    """The words of CC or CXX, without a launcher such as ccache in front."""
    text = env.get(variable, "").strip()
    try:
        words = [text] if os.path.isfile(text) else shlex.split(text, posix=os.name != "nt")
    except ValueError:
        words = [text]
    return [word.strip('"') for word in words if Path(word).stem not in _LAUNCHERS]


def variables_naming(compiler: Compiler, env: Mapping[str, str]) -> list[str]:
    """Those of CXX and CC that name this compiler."""

    def names(variable: str, path: Path | None) -> bool:
        words = _in_variable(variable, env)
        found = _locate(words[0], env) if len(words) == 1 else None
        return bool(found and path and found.resolve() == path.resolve())

    pairs = (("CXX", compiler.cxx), ("CC", compiler.cc))
    return [variable for variable, path in pairs if names(variable, path)]


def _named(name: str, asker: str, env: Mapping[str, str]) -> Compiler:
    path = _locate(name, env)
    if path is None:
        hint = suggestion(name, (AUTO, *COMPILER_FAMILIES, "pinned"))
        if hint.startswith("did you") and not os.path.dirname(name) and "-" not in name:
            raise UsageError(f"{asker}: there is no such compiler", hint)
        raise MissingError(f"{asker}: there is no such compiler", "install it, or name another")
    try:
        return compilers.identify(compilers.cxx_beside(path), env)
    except MissingError as error:
        raise MissingError(f"{asker}: {error.cause}", "repair it, or name another") from None


def _from_environment(env: Mapping[str, str]) -> Iterator[tuple[Compiler, str]]:
    for variable, flags in (("CXX", "CXXFLAGS"), ("CC", "CFLAGS")):
        words = _in_variable(variable, env)
        if len(words) > 1:
            raise UsageError(
                f"environment {variable} holds more than a compiler", f"move the flags to {flags}"
            )
        if words:
            asker = f"{variable}={words[0]} (environment)"
            yield _named(words[0], asker, env), f"named by {variable}"
            return


def pinned_compiler() -> Compiler | None:
    version = catalog.pinned_gcc_version(system.platform())
    return Compiler("gcc", parse_version(version), None, None) if version else None


def _candidates(
    settings: Settings, env: Mapping[str, str], may_fetch: bool
) -> Iterator[tuple[Compiler, str]]:
    wanted = settings.text("compiler")
    asked = f"asked for by {settings['compiler'].origin}"
    if wanted == "pinned":
        if pinned := pinned_compiler():
            yield pinned, asked
        return
    if wanted not in (AUTO, *COMPILER_FAMILIES):
        yield _named(wanted, settings.cite("compiler"), env), asked
        return
    if wanted == AUTO:
        yield from _from_environment(env)
    for compiler in compilers.find_compilers(env):
        if wanted in (AUTO, compiler.family):
            kind = "compiler" if wanted == AUTO else wanted
            yield compiler, f"the first {kind} on PATH that fits"
    if may_fetch and wanted in (AUTO, "gcc") and (pinned := pinned_compiler()):
        yield pinned, "no compiler on PATH fits"


def choose_compiler(
    settings: Settings, env: Mapping[str, str], objection: Objection, may_fetch: bool
) -> CompilerChoice:
    """The first compiler that the settings allow and that meets no objection."""
    passed_over: dict[Path | None, str] = {}
    for compiler, reason in _candidates(settings, env, may_fetch):
        if not (problem := objection(compiler)):
            return CompilerChoice(compiler, reason, tuple(passed_over.values()))
        passed_over[compiler.cxx] = f"{compiler} {problem}"
    wanted = settings.text("compiler")
    or_pinned = ", or use --set compiler=pinned to fetch one" if pinned_compiler() else ""
    if passed_over:
        raise NoCompilerError(
            f"{settings.cite('compiler')}: {'; '.join(passed_over.values())}",
            f"name a compiler that fits with --set compiler=PATH{or_pinned}",
        )
    if wanted == "pinned":
        raise MissingError(
            f"{settings.cite('compiler')}: there is no pinned compiler for {system.platform()}",
            "use compiler=auto",
        )
    raise NoCompilerError(
        f"{settings.cite('compiler')}: no such C++ compiler is on PATH",
        _INSTALL.get(wanted, _INSTALL["gcc"]) + or_pinned,
    )
