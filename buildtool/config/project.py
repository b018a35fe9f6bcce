"""Find the project that a command is about."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from buildtool.config.manifest import Manifest, read_manifest
from buildtool.config.table import MAX_FILE_BYTES, Table, find_file, load_table
from buildtool.errors import UsageError
from buildtool.files import read_text

MANIFEST_NAME = "buildtool.toml"


class Project(NamedTuple):
    """`root` holds the sources, and `home` the `build` folder. They differ for shipped sources."""

    root: Path
    home: Path
    manifest: Manifest

    @property
    def shipped(self) -> bool:
        return self.root != self.home

    @property
    def build_root(self) -> Path:
        return self.home / "build"


def shipped_root() -> Path:
    """The project and profiles that come with buildtool: in the wheel, or else the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "data" if (package / "data" / MANIFEST_NAME).is_file() else package.parent


def _manifest_table(folder: Path) -> Table | None:
    if path := find_file(folder, MANIFEST_NAME):
        return load_table(path)
    if misnamed := find_file(folder, MANIFEST_NAME + ".txt"):
        raise UsageError(f"{misnamed}: an editor added '.txt'", f"rename it to {MANIFEST_NAME}")
    path = folder / "pyproject.toml"
    # Someone else's pyproject.toml is parsed only when it may concern us.
    if path.is_file() and "buildtool" in read_text(path, 16 * MAX_FILE_BYTES):
        tools = load_table(path).table("tool")
        if "buildtool" in tools:
            return tools.table("buildtool")
    return None


def _declares_project(folder: Path) -> bool:
    return (folder / "CMakeLists.txt").is_file()


def _locate(start: Path) -> tuple[Path, Table] | None:
    """The nearest manifest, else the top of the nearest run of folders with a CMakeLists.txt."""
    bare: Path | None = None
    for folder in (start, *start.parents):
        if (table := _manifest_table(folder)) is not None:
            return folder, table
        if _declares_project(folder) and (bare is None or bare.parent == folder):
            bare = folder
        if bare and (folder / ".git").exists():
            break
    return (bare, Table(bare / MANIFEST_NAME, {})) if bare else None


def find_project(directory: Path) -> Project:
    """The project in or above `directory`, or else the shipped one, built under `directory`."""
    if not directory.is_dir():
        raise UsageError(f"{directory}: not a folder", "give -C the project's folder")
    start = directory.resolve()
    if found := _locate(start):
        return Project(found[0], found[0], read_manifest(found[1]))
    root = shipped_root()
    return Project(root, start, read_manifest(load_table(root / MANIFEST_NAME)))
