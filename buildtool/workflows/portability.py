"""Notice a build that runs only on processors like this one."""

from __future__ import annotations

import re
from contextlib import suppress

from buildtool.config.building import MAKE
from buildtool.config.project import build_script_text
from buildtool.drivers import cmake
from buildtool.workflows.session import Session

_TUNED = r"-m(?:arch|cpu)=native\b|-xHost\b"


def _flags_text(session: Session) -> str:
    if session.project.system == MAKE:
        given = [session.env.get("CFLAGS", ""), session.env.get("CXXFLAGS", "")]
        return " ".join(
            [build_script_text(session.project.entry), *given, *session.defines.values()]
        )
    with suppress(OSError):
        return (session.folder.path / "compile_commands.json").read_text("utf-8", "replace")
    return ""


def warn_if_tuned_for_this_machine(session: Session) -> None:
    """For a configured build whose programs are meant to run elsewhere."""
    if flag := re.search(_TUNED, _flags_text(session)):
        cached = cmake.cached(session.folder)
        options = [n for n in cached if re.search("(^|_)NATIVE$", n) and cached[n] == "ON"]
        cure = f"add -D {options[0]}=OFF" if options else "turn off what adds it"
        session.reporter.warn(
            f"the project compiles with {flag[0]}, so its programs may crash on another "
            f"processor: {cure}"
        )
