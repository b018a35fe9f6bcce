"""The build systems, behind the one protocol through which the pipeline drives them.

To add one, follow "Adding a build system" in docs/development.md.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from buildtool.config.building import SmokeTest
    from buildtool.config.project import Project
    from buildtool.drivers.mentions import Mention
    from buildtool.pipeline.provide import Tools
    from buildtool.pipeline.session import Session
    from buildtool.pipeline.workspace import Workspace
    from buildtool.record.stamp import Stamp
    from buildtool.toolchain.plan import Plan

# The key is a project's `system`, and the name of the module that has the class.
_CLASSES = {"cmake": "CMake", "make": "Make"}


class Traits(NamedTuple):
    """Fixed facts about a build system."""

    title: str
    builds_among_sources: bool  # if so, each build gets its own copy of the sources
    names_outputs: bool  # whether it says which file each target makes
    has_presets: bool
    conan_generators: Sequence[str]
    how_to_install: str  # the cure for a project that puts nothing in a package


class ProjectTests(NamedTuple):
    """How a configured project is tested. CTest runs the tests for every build system."""

    cwd: Path  # where the manifest's tests run
    ctest_folder: Path | None  # where the project has CTest tests of its own
    target_command: Sequence[str]  # runs a test that is a target, whose name follows it
    default_tests: Mapping[str, SmokeTest]  # the tests to run if the manifest lists none
    # Names the targets that must be built, after the default ones, for what a command mentions.
    targets_for: Callable[[Sequence[Mention]], list[str]]
    # Is called before a test that is a list of targets runs. What it returns takes that test's
    # output, and says why no test was run, or nothing if one was.
    watch_goals: Callable[[Sequence[str]], Callable[[str], str]] = lambda _: lambda _: ""
    # The tests run inside this, since they may build things too.
    running: Callable[[], AbstractContextManager[None]] = nullcontext


class BuildSystem(Protocol):
    """What the pipeline needs from CMake, Make or another build system.

    The stamp is the record of a configured build folder. A build system keeps what it alone needs
    in the stamp's `private` field, and the pipeline saves each stamp that it returns.
    """

    traits: Traits

    def configure(
        self, session: Session, tools: Tools, stamp: Stamp, before: Stamp | None
    ) -> Stamp:
        """Prepare the folder and complete `stamp`. `before` is the folder's last stamp."""

    def refresh(
        self, workspace: Workspace, stamp: Stamp, targets: Sequence[str], configure_only: bool
    ) -> Stamp | None:
        """Catch up with edits to the project. Return None if it must be configured again."""

    def check_targets(self, workspace: Workspace, stamp: Stamp, targets: Sequence[str]) -> None:
        """Refuse a name that is known not to be a target."""

    def build(self, workspace: Workspace, stamp: Stamp, targets: Sequence[str]) -> Stamp:
        """Build `targets`, or the default ones, and return the stamp with what was made."""

    def install(
        self, session: Session, stamp: Stamp, root: Path, for_tests: Callable[[], Sequence[str]]
    ) -> list[str]:
        """Put a package's files in the empty folder `root`, whose parent is free for scratch files.

        The default targets have been built, and so have those that `for_tests` lists on request.
        Return the paths that the project installs outside its prefix, without writing to them.
        """

    def tests(self, session: Session, stamp: Stamp) -> ProjectTests:
        """Say where the project's tests are."""

    def loose_libraries(self, workspace: Workspace, stamp: Stamp) -> list[Path]:
        """List the shared libraries that were built, unless programs get run paths to them."""
        return []

    def commands(self, session: Session, plan: Plan, jobs: int) -> list[list[str]]:
        """Return the commands that a build would run, for `buildtool show`."""

    def compile_flags(self, session: Session) -> str:
        """Return a text that holds the flags with which a configured project compiles."""

    def check_program(self, session: Session, plan: Plan | None) -> None:
        """Raise an error if the build system's program is missing, for `buildtool doctor`."""

    def requires_cuda(self, project: Project) -> bool:
        """Say whether the project declares that it cannot be built without CUDA."""

    def fetches_dependencies(self, project: Project) -> bool:
        """Say whether configuring the project downloads something."""


def build_system(name: str) -> BuildSystem:
    """Return the build system of this name. Only the one that is used gets imported."""
    module = importlib.import_module(f"{__name__}.{name}")
    system: BuildSystem = getattr(module, _CLASSES[name])()
    return system
