"""How long steps tell a caller what they are doing, without knowing who listens."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class Task:
    """One long step in progress. Its methods may be called from any thread."""

    def update(self, done: int, total: int | None = None, detail: str = "") -> None:
        """Say that `done` of `total` units are finished."""


class Reporter:
    """Receives the events of a workflow. This base class ignores them all."""

    def note(self, message: str) -> None:
        """A decision or fact that the user should see."""

    def warn(self, message: str) -> None:
        """Something that is likely not what the user wants."""

    def output(self, line: str) -> None:
        """A line from a tool that the user should see, such as a compiler's warning."""

    def detail(self, line: str) -> None:
        """A command or a line of tool output that only a verbose run shows."""

    @contextmanager
    def task(self, title: str, *, in_bytes: bool = False) -> Iterator[Task]:
        """Mark a long step. Several may be open at once, from several threads."""
        yield Task()
