"""What Linux says of the running processes: who started them, and what they use."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import NamedTuple

_LONGEST_COMMAND_BYTES = 1 << 20


class Process(NamedTuple):
    """One process, as it was at one moment."""

    pid: int
    program: str  # the name of the file that it runs, which for a script is the interpreter
    argv: list[str]
    started: float  # in seconds since the machine started, as CLOCK_BOOTTIME counts them
    cpu_ticks: int  # the processor time of itself and of the children that it has collected
    resident_bytes: int
    peak_bytes: int


def _read(pid: int, name: str) -> bytes:
    descriptor = os.open(f"/proc/{pid}/{name}", os.O_RDONLY)
    try:
        return os.read(descriptor, _LONGEST_COMMAND_BYTES if name == "cmdline" else 4096)
    finally:
        os.close(descriptor)


def _stat(pid: int) -> list[bytes]:
    """Return the fields of `stat` from the third on, since the second may hold anything."""
    return _read(pid, "stat").rpartition(b") ")[2].split()


def _number_in(status: bytes, field: bytes, base: int = 10) -> int:
    words = status.partition(b"\n" + field + b":")[2].split(None, 1)
    return int(words[0], base) if words else 0


def read_process(pid: int) -> Process | None:
    """Return None for a process that has ended, or that this user may not look into."""
    try:
        program = os.path.basename(os.readlink(f"/proc/{pid}/exe"))
        stat, status = _stat(pid), _read(pid, "status")
        return Process(
            pid=pid,
            program=program,
            argv=os.fsdecode(_read(pid, "cmdline")).split("\0")[:-1],
            started=int(stat[19]) / os.sysconf("SC_CLK_TCK"),
            cpu_ticks=sum(map(int, stat[11:15])),
            resident_bytes=_number_in(status, b"VmRSS") * 1024,
            peak_bytes=_number_in(status, b"VmHWM") * 1024,
        )
    except (OSError, ValueError, IndexError):
        return None


def group_at_terminal(pid: int) -> int | None:
    """Return a process's group, or None if it has no terminal or has ended."""
    with suppress(OSError, ValueError):
        group, _, terminal = map(int, _stat(pid)[2:5])
        return group if terminal else None
    return None


def ignores_signal(pid: int, number: int) -> bool:
    try:
        return bool(_number_in(_read(pid, "status"), b"SigIgn", 16) >> (number - 1) & 1)
    except OSError:
        return False


def folder_of(pid: int) -> str | None:
    """Return a process's current folder, or None if it has ended."""
    try:
        return os.readlink(f"/proc/{pid}/cwd")
    except OSError:
        return None


class Families:
    """This knows each process's children. It asks again only those whose parent has ended."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def children(self) -> dict[int, list[int]]:
        """Return the present children of each process that has any."""
        known, self._parents = self._parents, {}
        children: dict[int, list[int]] = {}
        present = set(map(int, filter(str.isdecimal, os.listdir("/proc"))))
        for pid in sorted(present):
            with suppress(OSError, ValueError, IndexError):
                # The number of a parent that has ended may go to a compiler next.
                parent = known[pid] if known.get(pid) in present else int(_stat(pid)[1])
                self._parents[pid] = parent
                children.setdefault(parent, []).append(pid)
        return children
