"""Choose CMake, its generator, and the program that runs the generated build."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from buildtool.config.schema import GENERATORS
from buildtool.config.settings import Settings
from buildtool.errors import MissingError
from buildtool.host.tools import Tool, find_tool, version_text

_OLDEST_CMAKE = (3, 24)
_PROGRAMS = {"ninja": "ninja", "ninja-multi": "ninja", "make": "make"}
_INSTALL = {
    "ninja": "install it with `python -m pip install ninja`",
    "make": "install it (on Debian and Ubuntu: apt install make), or use generator=ninja",
}


class Generator(NamedTuple):
    """`title` is CMake's name for it."""

    title: str
    program: Path
    multi_config: bool


def choose_cmake(env: Mapping[str, str]) -> Tool:
    cmake = find_tool("cmake", env, _OLDEST_CMAKE)
    if cmake is None:
        raise MissingError(
            f"CMake {version_text(_OLDEST_CMAKE)} or newer was not found",
            "install it with `python -m pip install --upgrade cmake`",
        )
    return cmake


def choose_generator(settings: Settings, env: Mapping[str, str]) -> Generator:
    name = settings.text("generator")
    if name not in _PROGRAMS:
        raise MissingError(f"{settings.cite('generator')} needs MSVC", "use ninja or make")
    program = find_tool(_PROGRAMS[name], env)
    if program is None:
        raise MissingError(
            f"{settings.cite('generator')} needs {_PROGRAMS[name]}, which was not found",
            _INSTALL[_PROGRAMS[name]],
        )
    return Generator(GENERATORS[name], program.path, name == "ninja-multi")
