"""The commands that configure and build a CMake project."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from buildtool.config import template
from buildtool.config.schema import BUILD_TYPES, Value
from buildtool.drivers.cmake_targets import latest_description
from buildtool.record.layout import BuildFolder

if TYPE_CHECKING:
    from buildtool.toolchain.plan import Plan

# Targets that the build system has though the project does not declare them.
STANDARD_TARGETS = ("all", "clean", "install")


def _cmake_value(value: Value) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return value if isinstance(value, str) else ";".join(value)


def configuration_name(plan: Plan) -> str:
    return BUILD_TYPES[plan.wanted.settings.text("build-type")]


def project_defines(plan: Plan) -> dict[str, str]:
    """The manifest's `[defines]`, filled in from the plan."""
    values = plan.values
    return {
        name: template.expand(text, lambda key: _cmake_value(values[key]))
        for name, text in plan.wanted.project.manifest.defines.items()
    }


def configure_command(plan: Plan, folder: BuildFolder, defines: Mapping[str, str]) -> list[str]:
    """`defines` are the user's, and come last so that they win."""
    type_variable = "CONFIGURATION_TYPES" if plan.generator.multi_config else "BUILD_TYPE"
    ours = {
        "CMAKE_TOOLCHAIN_FILE": folder.toolchain_file.as_posix(),
        "CMAKE_MAKE_PROGRAM": plan.generator.program.as_posix(),
        f"CMAKE_{type_variable}": configuration_name(plan),
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
    }
    return [
        str(plan.cmake.path),
        *("-S", str(plan.wanted.project.root)),
        *("-B", str(folder.path)),
        *("-G", plan.generator.title),
        *(
            f"-D{name}={value}"
            for name, value in {**ours, **project_defines(plan), **defines}.items()
        ),
    ]


def build_command(
    cmake: str, folder: BuildFolder, config: str, jobs: int, targets: Sequence[str]
) -> list[str]:
    command = [cmake, "--build", str(folder.path), "--config", config, "--parallel", str(jobs)]
    return [*command, "--target", *targets] if targets else command


def is_configured(folder: BuildFolder) -> bool:
    return (folder.path / "CMakeCache.txt").is_file() and bool(latest_description(folder))


def forget_configuration(folder: BuildFolder) -> None:
    """Drop CMake's cache, so that no earlier `-D` lingers. Objects stay, and rebuild if need be."""
    (folder.path / "CMakeCache.txt").unlink(missing_ok=True)


def warnings_in(output: str) -> list[str]:
    """The warnings for users in configure output, such as that of a `-D` that nothing read."""
    blocks = re.findall(
        r"(?m)^CMake Warning(?! \((?:dev|author|deprecated))[^\n]*\n(?:(?: .*)?\n)*", output + "\n"
    )
    return [line for block in blocks for line in block.splitlines() if line]
