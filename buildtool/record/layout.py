"""Where things are in a build folder."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

STATE_NAME = ".buildtool"


class BuildFolder(NamedTuple):
    """A folder with one build in it, and the places of buildtool's own files there."""

    path: Path

    @property
    def state(self) -> Path:
        """The folder of buildtool's own files."""
        return self.path / STATE_NAME

    @property
    def is_ours(self) -> bool:
        """Whether buildtool made this folder. No other is ever emptied or removed.

        The state folder alone proves nothing: one of that name holds the locks of the builds below.
        """
        if not self.state.is_dir() or any(self.state.glob("*.lock")):
            return False
        ignored = self.path / ".gitignore"
        return (
            any(path.is_file() for path in (self.stamp, self.identity, self.toolchain_file))
            or (ignored.is_file() and ignored.read_bytes() == b"*\n")
            or all(
                path.name.startswith((STATE_NAME, "..gitignore.")) for path in self.path.iterdir()
            )
        )

    @property
    def lock(self) -> Path:
        """Outside the folder, so that it can be held while the folder is removed."""
        return self.path.parent / STATE_NAME / f"{self.path.name}.lock"

    @property
    def peaks(self) -> Path:
        """What each file took to compile. It is outside the folder, so that it outlives `clean`."""
        return self.lock.with_suffix(".peaks")

    @property
    def stamp(self) -> Path:
        return self.state / "stamp.json"

    @property
    def identity(self) -> Path:
        """Names the tools that made the objects here."""
        return self.state / "identity"

    @property
    def toolchain_file(self) -> Path:
        return self.state / "toolchain.cmake"

    @property
    def sdk_link(self) -> Path:
        return self.state / "sdk"

    @property
    def first_use(self) -> Path:
        """Names the SDK's tree, if that has parts which come on first use."""
        return self.state / "first-use.json"

    @property
    def first_use_report(self) -> Path:
        """Where a running build's scripts say what they fetch."""
        return self.state / "first-use.log"

    @property
    def hook(self) -> Path:
        """What CMake reads before the project's `project()`."""
        return self.state / "hook.cmake"

    @property
    def programs(self) -> Path:
        """This file lists the programs that a CMake project has, and those that it once had."""
        return self.state / "programs.json"

    @property
    def subproject_mark(self) -> Path:
        """This file exists once the project has been seen to use ExternalProject."""
        return self.state / "has-subprojects"

    @property
    def tools(self) -> Path:
        """The toolchain under its usual names, for builds that find compilers by name."""
        return self.state / "tools"

    @property
    def compile_commands(self) -> Path:
        """CMake's list of the compilers' command lines."""
        return self.path / "compile_commands.json"

    @property
    def clangd_commands(self) -> Path:
        """The same list with nvcc's lines translated, once `presets` has asked for it."""
        return self.state / "clangd" / self.compile_commands.name

    @property
    def editor_commands(self) -> Path:
        """Where clangd looks. `presets` puts a link to one build's list there, or a copy."""
        return self.path.with_name(self.compile_commands.name)

    @property
    def copied_commands(self) -> Path:
        """The digest of the last such copy of this build's list. It outlives `clean`."""
        return self.lock.with_suffix(".copied")

    @property
    def conan(self) -> Path:
        """What Conan generates for the project's conanfile."""
        return self.path / "conan"

    @property
    def copy(self) -> Path:
        """The sources, for a build that writes among them."""
        return self.path / "src"

    @property
    def copy_with_parents(self) -> Path:
        """Where the copy lies if Make needs parent folders. `copy` is then a link into it."""
        return self.state / "tree"

    @property
    def earlier_output(self) -> Path:
        """The files that a fresh start has set aside, since they may be results."""
        return self.path / "earlier-output"

    @property
    def running_mark(self) -> Path:
        """This file exists while Make runs, and afterwards only if buildtool was killed."""
        return self.state / "running"

    @property
    def made_in_place(self) -> Path:
        """The record of what Make has compiled among the sources themselves."""
        return self.state / "in-place.json"

    @property
    def copy_index(self) -> Path:
        return self.state / "copy.json"

    @property
    def log(self) -> Path:
        return self.path / "buildtool.log"

    @property
    def build_info(self) -> Path:
        return self.path / "build-info.json"

    @property
    def timeline(self) -> Path:
        return self.path / "timings.html"

    def results(self, suite: str) -> Path:
        return self.path / f"results-{suite}.json"
