"""Real tools that a test needs, and stand-ins for those that cannot be had."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX system")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def lacking(reason):
    """Skip, except where the machine has promised every tool."""
    if os.environ.get("TESTS_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(name):
    """The path of a program on PATH."""
    return Path(shutil.which(name) or lacking(f"{name} is not installed"))


def script(path, body):
    """Write an executable shell script."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def first_on_path(folder, env):
    return {"PATH": f"{folder}{os.pathsep}{env['PATH']}"}


def only_programs(folder, *names):
    """A PATH with nothing but links to these programs."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).symlink_to(need(name))
    return {"PATH": str(folder)}


def fake_gpus(folder, env, *capabilities, driver="580.95.05"):
    """Variables under which nvidia-smi reports one card for each capability."""
    rows = (
        f"echo '{number}, GPU-{number}abc, {driver}, {capability}, Test Card {capability}'"
        for number, capability in enumerate(capabilities)
    )
    script(folder / "nvidia-smi", "\n".join(rows))
    return first_on_path(folder, env) | {"CUDA_VISIBLE_DEVICES": None}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)


def append(path, text):
    with path.open("a", encoding="utf-8") as file:
        file.write(f"\n{text}\n")


def is_running(pid):
    """Whether a process exists and is more than a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
