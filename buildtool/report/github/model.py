"""What a workflow is written from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from buildtool.config.github import CommandJob


class CellJob(NamedTuple):
    """A cell. A `gpu` one is compiled without a GPU, and its package tested on a GPU runner."""

    cell: str
    os: str
    suite: str
    compile_only: bool
    gpu: bool


class SetupStep(NamedTuple):
    """A command that these cells need first."""

    run: str
    cells: Sequence[str]


class Workflow(NamedTuple):
    """One workflow file.

    `folder` is the project's, from the repository's root. `install` is pip's argument.
    """

    matrix: str
    folder: str
    install: str
    cells: Sequence[CellJob]
    setups: Sequence[SetupStep]
    commands: Mapping[str, CommandJob]
    compare: bool

    @property
    def tested(self) -> list[str]:
        """The cells whose tests run where they are built."""
        return [job.cell for job in self.cells if job.suite and not job.compile_only]

    @property
    def has_comparison(self) -> bool:
        """Whether there is a job that compares the cells' numbers."""
        return self.compare and len(self.tested) + sum(job.gpu for job in self.cells) > 1
