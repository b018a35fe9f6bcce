"""Time commands that have set-up and clean-up around them."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

BUILDTOOL = (sys.executable, "-m", "buildtool")


def seconds_of(commands: Sequence[Sequence[str]], folder: Path) -> float:
    """Start all at once, and wait for the last."""
    start = time.perf_counter()
    children = [subprocess.Popen(command, cwd=folder) for command in commands]
    statuses = [child.wait() for child in children]
    if any(statuses):
        sys.exit(f"a command failed: exit statuses {statuses}")
    return time.perf_counter() - start
