"""Drop what builds have written in the copy, so that the next one starts from the sources alone."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from buildtool.drivers.earlier_output import is_made_again, report_moved, set_aside
from buildtool.drivers.source_copy.index import Index, new_index, top_of
from buildtool.drivers.source_copy.listing import is_of_git
from buildtool.files import remove_tree
from buildtool.progress import Reporter
from buildtool.record.layout import BuildFolder


def drop_products(folder: BuildFolder, index: Index | None, reporter: Reporter) -> Index:
    """Leave only the sources that no build has touched, and return the index of those.

    Compiled files are removed. Any other file that a build wrote may be a result that took long to
    get, so it is moved aside. With no index, nothing is known to be a source.
    """
    old, top, base = index or new_index(), top_of(folder), folder.copy.resolve()
    kept, moved = {}, []
    for place, folders, files in os.walk(top, topdown=False):
        for path in (Path(place, name) for name in (*files, *folders)):
            name = os.path.relpath(path.parent.resolve() / path.name, base).replace(os.sep, "/")
            state = old.files.get(name, "")
            if path.is_symlink():
                if state == f"link:{os.readlink(path)}":
                    kept[name] = state
                else:
                    path.unlink()
            elif path.is_dir():
                if not base.is_relative_to(path.resolve()):
                    with suppress(OSError):
                        path.rmdir()
            elif not path.is_file():
                path.unlink()
            elif state and old.times.get(name) == path.stat().st_mtime_ns:
                kept[name] = state
            elif (state and name not in old.times) or is_of_git(name) or is_made_again(path):
                remove_tree(path)
            else:
                set_aside(path, folder.earlier_output / path.relative_to(top))
                moved.append(name)
    if index:
        report_moved(moved, folder, reporter)
    times = {name: old.times[name] for name in kept if name in old.times}
    return old._replace(files=kept, times=times, generation=new_index().generation)
