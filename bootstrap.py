#!/usr/bin/env python3
"""Set up this checkout's .venv if need be, then run a command from it.

usage: python3 bootstrap.py [--with EXTRA[,EXTRA]] COMMAND [ARGS...]

    python3 bootstrap.py buildtool test
    python3 bootstrap.py pytest
    python3 bootstrap.py --with torch buildtool test --suite full
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
RECEIPT = VENV / "installed.txt"
OLDEST_PYTHON = (3, 11)


def fail(message: str, status: int) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(status)


def create_environment() -> None:
    if subprocess.call([sys.executable, "-m", "venv", "--clear", str(VENV)]) != 0:
        shutil.rmtree(VENV, ignore_errors=True)
        fail(f"cannot create {VENV}\n  on Debian and Ubuntu: apt install python3-venv", 3)


def install(extras: set[str]) -> None:
    """Install once for each pyproject.toml and each new extra."""
    wanted = [str(ROOT), hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()]
    receipt = RECEIPT.read_text("utf-8").splitlines() if RECEIPT.is_file() else []
    if receipt[:2] == wanted and extras <= set(receipt[2:]) and PYTHON.exists():
        return
    print(f"setting up {VENV}", file=sys.stderr)
    # An environment holds its own path, so a moved checkout needs a new one.
    if not PYTHON.exists() or receipt[:1] not in ([], [str(ROOT)]):
        create_environment()
    names = sorted(extras.union(receipt[2:]))
    project = f".[{','.join(names)}]" if names else "."
    command = [str(PYTHON), "-m", "pip", "install", "--quiet", "--editable", project]
    if subprocess.call(command, cwd=ROOT, stdout=sys.stderr) != 0:
        fail("pip could not install the project\n  its own message is above", 3)
    RECEIPT.write_text("\n".join([*wanted, *names]), "utf-8")


def main() -> int:
    if sys.version_info < OLDEST_PYTHON:
        fail("this needs Python 3.11 or newer\n  run it with one, as in python3.11 bootstrap.py", 3)
    import tomllib

    command = sys.argv[1:]
    extras = set()
    if command[:1] == ["--with"]:
        extras, command = set(",".join(command[1:2]).split(",")), command[2:]
    if not command or command[0].startswith("-"):
        print(__doc__, file=sys.stderr)
        return 0 if command in (["-h"], ["--help"]) else 2
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    for unknown in extras - set(project["optional-dependencies"]):
        fail(
            f"no extra '{unknown}'\n  choose from: {', '.join(project['optional-dependencies'])}", 2
        )
    install(extras | ({"test"} if command[0] == "pytest" else set()))
    env = dict(os.environ, PATH=os.pathsep.join([str(SCRIPTS), os.environ.get("PATH", "")]))
    program = shutil.which(command[0], path=env["PATH"])
    if program is None:
        fail(f"there is no command '{command[0]}'\n  try buildtool or pytest", 2)
    if os.name != "nt":
        os.execve(program, command, env)
    return subprocess.call([program, *command[1:]], env=env)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
