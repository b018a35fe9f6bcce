"""A matrix as a GitHub Actions workflow."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

MARK = "# Written by `buildtool ci`"
# GitHub's own limit on the jobs of one matrix.
MAX_JOBS = 256
_RUNNERS = {"linux": "ubuntu-24.04", "windows": "windows-2022", "macos": "macos-15"}
_GPU_WANTED = "vars.GPU_RUNNER != ''"


class Job(NamedTuple):
    """A cell. A `gpu` one is compiled without a GPU, and its package tested on a GPU runner."""

    cell: str
    os: str
    suite: str
    compile_only: bool
    gpu: bool


class Setup(NamedTuple):
    """A command that these cells need first."""

    run: str
    cells: Sequence[str]


class Workflow(NamedTuple):
    """`folder` is the project's, from the repository's root. `install` is pip's argument."""

    matrix: str
    folder: str
    install: str
    jobs: Sequence[Job]
    setups: Sequence[Setup]
    checks: Sequence[str]
    compare: bool


def _scalar(text: str) -> str:
    """YAML for exactly this text, with nothing in it that GitHub would evaluate."""
    return json.dumps(text.replace("${{", "${{ '${{' }}"), ensure_ascii=not text.isprintable())


def _quoted(text: str) -> str:
    """A string in one of GitHub's expressions."""
    return "'" + text.replace("'", "''") + "'"


def _preparation(workflow: Workflow) -> str:
    return f"""\
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install buildtool
        run: {_scalar(f"python -m pip install -C profile=none {shlex.quote(workflow.install)}")}
"""


def _header(workflow: Workflow) -> str:
    return f"""\
{MARK} from [matrix.{workflow.matrix}]. Change that table, then run it again.
name: {_scalar(workflow.matrix)}

on:
  push:
    branches: ["**"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{{{ github.workflow }}}}-${{{{ github.ref }}}}
  cancel-in-progress: true

defaults:
  run:
    shell: bash
    working-directory: {_scalar(workflow.folder)}

jobs:
"""


def _check_job(workflow: Workflow) -> Iterator[str]:
    yield f"  check:\n    runs-on: {_RUNNERS['linux']}\n{_preparation(workflow)}"
    yield f"""\
      - name: Check that this file is up to date
        run: buildtool ci {workflow.matrix} --check
"""
    yield from (f"      - run: {_scalar(command)}\n" for command in workflow.checks)


def _strategy(rows: Sequence[dict[str, str]]) -> str:
    lines = "".join(f"          - {json.dumps(row)}\n" for row in rows)
    return f"    strategy:\n      fail-fast: false\n      matrix:\n        include:\n{lines}"


def _build_job(workflow: Workflow) -> Iterator[str]:
    rows = [
        {"cell": job.cell, "runner": _RUNNERS[job.os]}
        | ({"compile-only": "true"} if job.compile_only else {})
        | ({"package": "true"} if job.gpu else {})
        for job in workflow.jobs
    ]
    prefix = "" if workflow.folder == "." else f"{workflow.folder}/"
    pins = ", ".join(_quoted(prefix + name) for name in ("buildtool.lock", "buildtool.toml"))
    yield "\n  build:\n    name: ${{ matrix.cell }}\n    runs-on: ${{ matrix.runner }}\n"
    yield _strategy(rows) + _preparation(workflow)
    for setup in workflow.setups:
        condition = f"contains(fromJSON({_quoted(json.dumps(list(setup.cells)))}), matrix.cell)"
        yield f"      - if: {condition}\n        run: {_scalar(setup.run)}\n"
    key = f"${{{{ matrix.cell }}}}-${{{{ hashFiles({pins}) }}}}"
    has_packages = any(job.gpu for job in workflow.jobs)
    kind = "${{ matrix.package && 'package' || 'results' }}" if has_packages else "results"
    flags = "".join(
        f"          {variable}: ${{{{ matrix.{field} }}}}\n"
        for variable, field in (("COMPILE_ONLY", "compile-only"), ("PACKAGE", "package"))
        if any(field in row for row in rows)
    )
    yield f"""\
      - name: Keep the SDK and the assets
        uses: actions/cache@v5
        with:
          path: ${{{{ runner.temp }}}}/store
          key: {json.dumps(f"store-{key}")}
      - name: Keep the compile cache
        uses: actions/cache@v5
        with:
          path: ${{{{ runner.temp }}}}/ccache
          key: {json.dumps(f"ccache-{key}-${{{{ github.sha }}}}")}
          restore-keys: {json.dumps(f"ccache-{key}-")}
      - name: Build and test
        env:
          BUILDTOOL_CACHE_DIR: ${{{{ runner.temp }}}}/store
          CCACHE_DIR: ${{{{ runner.temp }}}}/ccache
          CELL: ${{{{ matrix.cell }}}}
{flags}\
        run: >-
          buildtool matrix {workflow.matrix} --only "cell=$CELL" --require-all
          ${{COMPILE_ONLY:+--compile-only}} ${{PACKAGE:+--package}}
          --output "$RUNNER_TEMP/out" --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        with:
          name: {kind}-${{{{ matrix.cell }}}}
          path: ${{{{ runner.temp }}}}/out
          if-no-files-found: ignore
"""


def _gpu_job(workflow: Workflow, jobs: Sequence[Job]) -> str:
    return f"""
  # Runs once the repository's variable GPU_RUNNER has the label of a Linux runner with a GPU.
  # Code from a fork never reaches that machine.
  gpu:
    name: gpu ${{{{ matrix.cell }}}}
    needs: build
    if: {_GPU_WANTED} && !github.event.pull_request.head.repo.fork
    runs-on: ${{{{ vars.GPU_RUNNER }}}}
{_strategy([{"cell": job.cell, "suite": job.suite} for job in jobs])}{_preparation(workflow)}\
      - uses: actions/download-artifact@v7
        with:
          name: package-${{{{ matrix.cell }}}}
          path: ${{{{ runner.temp }}}}/package
      - name: Test what was compiled without a GPU
        env:
          CELL: ${{{{ matrix.cell }}}}
          SUITE: ${{{{ matrix.suite }}}}
        run: |
          cd "$RUNNER_TEMP/package"
          tar -xOf ./*.tar.gz --wildcards --no-wildcards-match-slash '*/requirements.txt' > needs
          python -m pip install -r needs
          buildtool test --package ./*.tar.gz --suite "$SUITE" --require-gpu
          cp build/packages/*/"results-$SUITE.json" "$RUNNER_TEMP/gpu-$CELL.json"
      - uses: actions/upload-artifact@v6
        with:
          name: results-gpu-${{{{ matrix.cell }}}}
          path: ${{{{ runner.temp }}}}/gpu-${{{{ matrix.cell }}}}.json
"""


def _comparison(name: str, cells: Sequence[str], condition: str = "") -> str:
    files = "".join(f"            {cell}.json \\\n" for cell in cells).removesuffix(" \\\n")
    guard = f"\n        if: {condition}" if condition else ""
    return f"""\
      - name: {name}{guard}
        run: |
          cd "$RUNNER_TEMP/results"
          buildtool compare \\
{files}
"""


def _compare_job(workflow: Workflow, tested: Sequence[str], on_gpu: Sequence[str]) -> Iterator[str]:
    yield f"""
  compare:
    needs: [build{", gpu" * bool(on_gpu)}]
    if: ${{{{ !cancelled() }}}}
    runs-on: {_RUNNERS["linux"]}
{_preparation(workflow)}\
      - uses: actions/download-artifact@v7
        with:
          pattern: results-*
          merge-multiple: true
          path: ${{{{ runner.temp }}}}/results
"""
    if len(tested) > 1:
        yield _comparison("Compare the cells' numbers", tested)
    if on_gpu and len(tested[:1]) + len(on_gpu) > 1:
        cells = [*tested[:1], *(f"gpu-{cell}" for cell in on_gpu)]
        yield _comparison("Compare the GPU's numbers", cells, "needs.gpu.result != 'skipped'")


def render(workflow: Workflow) -> str:
    tested = [job.cell for job in workflow.jobs if job.suite and not job.compile_only]
    on_gpu = [job for job in workflow.jobs if job.gpu]
    pieces = [_header(workflow), *_check_job(workflow), *_build_job(workflow)]
    if on_gpu:
        pieces.append(_gpu_job(workflow, on_gpu))
    if workflow.compare and len(tested) + len(on_gpu) > 1:
        pieces += _compare_job(workflow, tested, [job.cell for job in on_gpu])
    return "".join(pieces)
