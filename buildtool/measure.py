"""Run a program once, and say what it cost."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from buildtool import process
from buildtool.redact import redact


class Cost(NamedTuple):
    """`status` is as a shell gives it. `peak_bytes` is the resident peak of its largest process."""

    status: int
    timed_out: bool
    seconds: float
    peak_bytes: int | None


def _wait(child: subprocess.Popen[bytes]) -> int | None:
    """Wait for the program's end, and return its peak memory."""
    if sys.platform == "win32":
        import ctypes

        child.wait()
        # PROCESS_MEMORY_COUNTERS: its size and the page faults in one word, then the peak.
        counters = (ctypes.c_uint64 * 9)(72)
        handle = ctypes.c_void_p(int(child._handle))  # type: ignore[attr-defined]
        known = ctypes.windll.kernel32.K32GetProcessMemoryInfo(handle, counters, 72)
        return int(counters[1]) if known else None
    # One that ran out of time may have been collected by the thread that stopped it.
    with suppress(ChildProcessError):
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    child.wait()
    return None


def measure(
    argv: process.Argv, on_line: Callable[[str], None], cwd: Path, env: process.Env, timeout: float
) -> Cost:
    """Each line of output goes to `on_line`, without secrets."""
    expired = threading.Event()
    start = time.perf_counter()
    with ExitStack() as stack:
        try:
            child = stack.enter_context(process.started(argv, cwd, env))
        except OSError as error:
            on_line(f"cannot start {argv[0]}: {error.strerror}")
            return Cost(process.NOT_STARTED, False, 0, None)

        def expire() -> None:
            expired.set()
            process.stop(child)

        timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), expire)
        timer.start()
        stack.callback(timer.cancel)
        for data in child.stdout or ():
            on_line(redact(process.decode(data).rstrip("\r\n")))
        peak = _wait(child)
        seconds = time.perf_counter() - start
    status = child.returncode
    return Cost(128 - status if status < 0 else status, expired.is_set(), seconds, peak)
