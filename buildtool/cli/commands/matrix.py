"""`buildtool matrix`."""

from pathlib import Path
from typing import Annotated

import typer

from buildtool.cli import completion
from buildtool.cli.cells import CHOOSING, ListCells, Only, Sbatch, Shard, Slurm, named, sbatch_flags
from buildtool.cli.console import Console, short
from buildtool.cli.options import Call, CompileOnly, shared_options, words_argument
from buildtool.errors import EXIT_FAILED, EXIT_MISSING
from buildtool.workflows.matrix import ListedCell, MatrixRun, matrix, matrix_cells


def _listed(cell: ListedCell) -> tuple[str, str, str]:
    reason = f"not here: {' '.join(cell.reason.split())}" if cell.reason else ""
    return cell.name, "compile-only" if cell.compile_only else f"suite {cell.suite}", reason


def _report(console: Console, run: MatrixRun) -> None:
    for cell in run.cells:
        if cell.status == "failed":
            for line in (f"--- {cell.name}: {cell.reason}", *cell.excerpt):
                console.note(line)
            if cell.log:
                console.note(f"full log: {short(cell.log)}")
    console.table([(c.status, c.name, f"{c.seconds:.1f} s", c.summary) for c in run.cells])
    counts = [f"{count} {status}" for status, count in run.counts.items() if count]
    console.say(", ".join(counts) or "no cell is left to run")


@shared_options()
def command(
    call: Call,
    words: Annotated[
        list[str] | None,
        words_argument(
            "[NAME] [KEY=VALUE]...",
            "The matrix, and settings for all its cells.",
            completion.matrices,
        ),
    ] = None,
    list_cells: ListCells = False,
    only: Only = None,
    shard: Shard = None,
    rerun_failed: Annotated[
        bool,
        typer.Option(
            "--rerun-failed", help="Only the cells that last failed.", rich_help_panel=CHOOSING
        ),
    ] = False,
    fail_fast: Annotated[
        bool, typer.Option("--fail-fast", help="Start nothing more after a failure.")
    ] = False,
    require_all: Annotated[
        bool, typer.Option("--require-all", help="Count a cell that cannot run here as failed.")
    ] = False,
    compile_only: CompileOnly = False,
    output: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Gather results for `compare`, and failed cells' logs."),
    ] = None,
    package: Annotated[
        bool, typer.Option("--package", help="Also put a package of each cell in --output.")
    ] = False,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.", dir_okay=False)
    ] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a summary.", dir_okay=False)
    ] = None,
    slurm: Slurm = False,
    sbatch: Sbatch = None,
) -> int:
    """Build and test many configurations.

    A matrix in buildtool.toml lists them, and each is called a cell:

    \b
      [matrix.ci]
      compiler = ["gcc", "clang"]
      openmp = [true, false]
      # Only `buildtool ci` needs this: where CI gets buildtool.
      github.install = "git+https://HOST/buildtool@COMMIT"

    Examples:
      buildtool matrix ci --list
      buildtool matrix ci --only compiler=gcc --junit results.xml
    """
    request, name = named(call, words, compile_only=compile_only)
    console = call.console
    if list_cells:
        cells = matrix_cells(request, name, only=only or (), shard=shard)
        console.table([_listed(cell) for cell in cells])
        console.result({"cells": cells})
        return 0
    run = matrix(
        request,
        name,
        only=only or (),
        shard=shard,
        rerun_failed=rerun_failed,
        fail_fast=fail_fast,
        require_all=require_all,
        output=output,
        package=package,
        junit=junit,
        markdown=markdown,
        slurm=sbatch_flags(slurm, sbatch),
    )
    _report(console, run)
    console.result(run._asdict() | run.counts)
    return 0 if run.ok else EXIT_FAILED if any(c.is_bad for c in run.cells) else EXIT_MISSING
