"""Keep a Make build, and what its stamp knows of the Makefiles, in step with the project."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from buildtool.config.scripts import build_script_text
from buildtool.drivers import in_place, make, source_copy, source_tree
from buildtool.errors import UsageError
from buildtool.files import short_digest
from buildtool.pipeline.workspace import Workspace
from buildtool.record.stamp import Stamp, Target, watch

_USUAL = {"CC": "cc", "CXX": "c++"}


def command_of(stamp: Stamp) -> list[str]:
    """Return Make's command line, without targets."""
    return list(stamp.private["command"])


def rules_of(stamp: Stamp) -> list[str]:
    """Return the targets that the Makefile has rules for."""
    return list(stamp.private.get("rules", ()))


def _top(workspace: Workspace) -> Path:
    """Return the project's folder as Make sees it."""
    return workspace.folder.copy if workspace.copies else workspace.root


def made_files(workspace: Workspace, stamp: Stamp) -> list[Path]:
    """List the files that Make has written and that still exist."""
    if workspace.copies:
        return list(source_copy.built_files(workspace.folder))
    files = [path for rule in rules_of(stamp) if (path := workspace.source / rule).is_file()]
    return [*files, *in_place.made_files(workspace.root, workspace.folder)]


def with_targets(workspace: Workspace, stamp: Stamp) -> Stamp:
    """Return the stamp with the Makefile's rules, and the programs and libraries that exist."""
    built = make.built_targets(made_files(workspace, stamp))
    return stamp._replace(targets=dict.fromkeys(rules_of(stamp), Target("other", "")) | built)


def start_afresh(workspace: Workspace, reason: str) -> None:
    """Drop what earlier builds made, since Make cannot tell that it is outdated."""
    root, folder, reporter = workspace.root, workspace.folder, workspace.reporter
    if folder.copy.exists() or in_place.made_files(root, folder):
        reporter.note(f"{reason}: building afresh")
    if workspace.copies:
        source_copy.forget_products(folder, reporter)
    else:
        in_place.remove_made_files(root, folder)


@contextmanager
def running_make(workspace: Workspace) -> Iterator[None]:
    """Keep the records that say, after this block, what Make did and whether it was killed."""
    folder = workspace.folder
    recorded = in_place.recording(workspace.root, workspace.build_root, folder)
    folder.running_mark.touch()
    try:
        with nullcontext() if workspace.copies else recorded:
            yield
    finally:
        folder.running_mark.unlink(missing_ok=True)


def _warn_of_other_compilers(workspace: Workspace, database: make.Database) -> None:
    """The wrappers stand in for the usual names, but not for a path or a name such as gcc-11."""
    wrappers = workspace.folder.tools / "bin"
    for variable, text in database.compilers.items() if wrappers.is_dir() else ():
        words = [word for word in text.split() if not word.endswith(("ccache", "distcc"))]
        program = words[0] if words else "$"
        is_ours = (wrappers / program).parent == wrappers and (wrappers / program).exists()
        if not is_ours and "$" not in program and not re.match("mpi|nvcc", Path(program).name):
            workspace.reporter.warn(
                f"Make's {variable} is {program}, which goes around the chosen compiler and its "
                f"flags: name it with --set compiler=..., and add -D {variable}={_USUAL[variable]}"
            )
            return


def _check_in_place(workspace: Workspace, stamp: Stamp) -> None:
    """Say what plain Make would take for up to date among the sources, though it is not."""
    from buildtool.drivers.make_rules import read_rules

    root, source, rules = workspace.root, workspace.source, rules_of(stamp)
    name = Path(os.path.relpath(workspace.build_root, source)).as_posix()
    if name in rules:
        env = workspace.step_env(stamp.build_env)
        rule = read_rules(command_of(stamp), source, env).rule_for(name)
        if not rule.is_phony and any("mkdir" not in line for line in rule.recipe):
            raise UsageError(
                f"{workspace.entry}: Make would take the folder of builds for its target '{name}'",
                f"add `.PHONY: {name}`, or name another folder as build-dir under [project]",
            )
    targets = (source / rule for rule in rules)
    if path := in_place.foreign_product(root, workspace.build_root, workspace.folder, targets):
        workspace.reporter.warn(
            f"{os.path.relpath(path, root)} was not built with these settings, and Make will use "
            "it as it is: run the Makefile's own `clean` first"
        )


def _values(workspace: Workspace, names: Sequence[str]) -> dict[str, str]:
    """Return a digest of each of these variables that is set. A value itself may be a secret."""
    return {name: short_digest(workspace.env[name]) for name in names if name in workspace.env}


def _with_working_folder(workspace: Workspace, stamp: Stamp) -> Stamp:
    """A Makefile's `$(PWD)` comes from the environment, and must not lead to the originals."""
    assigned = {**stamp.build_env.assign, "PWD": os.path.realpath(workspace.source)}
    return stamp._replace(build_env=stamp.build_env._replace(assign=assigned))


def _ask_make(workspace: Workspace, stamp: Stamp) -> make.Database:
    env = workspace.step_env(_with_working_folder(workspace, stamp).build_env)
    return make.read_database(command_of(stamp), workspace.source, env)


def _with_database(workspace: Workspace, stamp: Stamp, database: make.Database) -> Stamp:
    _warn_of_other_compilers(workspace, database)
    top = _top(workspace)
    start = Path(os.path.relpath(workspace.source, top)).as_posix()
    read = {posixpath.normpath(posixpath.join(start, name)) for name in database.makefiles}
    names = (name for name, _ in source_tree.walk(top, workspace.build_root))
    makefiles = sorted(
        {n for n in read if not n.endswith(".d")} | {*filter(source_tree.is_makefile, names)}
    )
    variables = make.variables_read_by(
        build_script_text(top.resolve() / name) for name in makefiles
    )
    record = {
        "rules": database.rules,
        "makefiles": makefiles,
        "variables": variables,
        "values": _values(workspace, variables),
    }
    stamp = _with_working_folder(workspace, stamp._replace(private={**stamp.private, **record}))
    return with_targets(workspace, stamp)


def _catch_up_in_copy(workspace: Workspace, stamp: Stamp) -> Stamp:
    index = workspace.refresh_copy(stamp.private.get("makefiles", ()))
    if index.generation == stamp.private.get("generation"):
        return _with_working_folder(workspace, stamp)
    # Only Make can expand a computed path into a parent folder, and what is there may hold more.
    while True:
        database = _ask_make(workspace, stamp)
        before, index = index, workspace.refresh_copy(hints=database.upward_lines)
        if index.files.keys() == before.files.keys() and index.height == before.height:
            break
        source_copy.forget_products(workspace.folder, workspace.reporter)
        index = workspace.refresh_copy()
    stamp = stamp._replace(private={**stamp.private, "generation": index.generation, "origins": {}})
    return _with_database(workspace, stamp, database)


def _catch_up_in_place(workspace: Workspace, stamp: Stamp) -> Stamp:
    def states(of: Stamp) -> dict[str, str]:
        return watch(workspace.root / name for name in of.private.get("makefiles", ()))

    if stamp.private.get("states") == states(stamp):
        return stamp
    stamp = _with_database(workspace, stamp, _ask_make(workspace, stamp))
    _check_in_place(workspace, stamp)
    return stamp._replace(private={**stamp.private, "states": states(stamp)})


def catch_up(workspace: Workspace, stamp: Stamp) -> Stamp:
    """Take in the changes of the sources, and of the variables that the Makefiles read."""
    before = stamp.private.get("values", {})
    now = _values(workspace, stamp.private.get("variables", ()))
    changed = [name for name in before | now if before.get(name) != now.get(name)]
    reasons = [f"{name} has changed in the environment" for name in changed]
    if workspace.folder.running_mark.exists():
        # Make had no chance to remove the file that it was writing, which now looks finished.
        reasons.append("the last build was killed")
    if reasons:
        start_afresh(workspace, reasons[0])
        workspace.folder.running_mark.unlink(missing_ok=True)
        stamp = stamp._replace(private={**stamp.private, "states": None})
    return (_catch_up_in_copy if workspace.copies else _catch_up_in_place)(workspace, stamp)
