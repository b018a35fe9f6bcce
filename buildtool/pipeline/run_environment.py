"""Make the environment in which a build's programs run."""

from __future__ import annotations

import filecmp
from collections.abc import Mapping, Sequence
from pathlib import Path

from buildtool.host import system
from buildtool.pipeline.session import Session
from buildtool.record.stamp import Stamp
from buildtool.toolchain.variables import Changes


def _is_same(one: Path, other: Path) -> bool:
    return one == other or filecmp.cmp(one, other, shallow=False)


def _safe_folders(libraries: Sequence[Path]) -> list[Path]:
    """List the folders of these libraries, but none in which one could hide another of its name."""
    first = {path.name: path for path in libraries}
    twins = {path.name for path in libraries if not _is_same(path, first[path.name])}
    with_twins = {path.parent for path in libraries if path.name in twins}
    return sorted({path.parent for path in libraries} - with_twins)


def _with_own_libraries(stamp: Stamp, folders: list[Path], env: dict[str, str]) -> dict[str, str]:
    """Add each of `folders` that has a library which a program would otherwise not find."""
    from buildtool.binaries.read import linked_files
    from buildtool.host.loader import Loader

    made = (Path(each.artifact) for each in stamp.targets.values() if each.kind == "executable")
    loader = Loader(env)
    missing = {name for each in linked_files(made) for name in loader.load(*each).missing}
    wanted = [folder for folder in folders if any((folder / name).is_file() for name in missing)]
    if not wanted:
        return env
    env = Changes(prepend={"LD_LIBRARY_PATH": list(map(str, wanted))}).apply(env)
    # The libraries that are now found may need others.
    return _with_own_libraries(stamp, [each for each in folders if each not in wanted], env)


def run_environment(session: Session, stamp: Stamp, env: Mapping[str, str]) -> dict[str, str]:
    """Return `env` with the ways to the SDK's libraries, and on Linux to the project's own."""
    result = stamp.run_env.apply(env)
    if system.OS != "linux" or stamp.emulator:
        return result
    folders = _safe_folders(session.system.loose_libraries(session.workspace, stamp))
    return _with_own_libraries(stamp, folders, result) if folders else result
