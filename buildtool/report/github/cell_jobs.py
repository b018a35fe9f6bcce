"""The jobs that build a matrix's cells, test them on a GPU, and compare their numbers."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from buildtool.report.github.model import CellJob, Workflow
from buildtool.report.github.steps import RUNNERS, preparation, quoted, scalar, strategy

# The lines before and after the names of the cells' results files.
BEFORE_RESULTS = """\
          found=()
          for file in \\
"""
AFTER_RESULTS = """\
          do
            if [[ -f $file ]]; then found+=("$file"); else echo "::warning::there is no $file"; fi
          done
          buildtool compare "${found[@]}"
      - name: Require every cell
        if: needs.build.result != 'success'
        run: echo "::error::a cell failed, so the comparison is not complete" && exit 1
"""
KEEP_LOG = """\
      - name: Keep the log of a failed cell
        if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: log-${{ matrix.cell }}
          path: ${{ runner.temp }}/out
          if-no-files-found: ignore
          overwrite: true
"""
FORK_WARNING = """\
  # The condition skips pull requests from forks, but a pull request can edit this file. Only the
  # repository's settings keep a fork off that machine: require approval for all outside runs.
"""


def _build_job(workflow: Workflow) -> Iterator[str]:
    rows = [
        {"cell": job.cell, "runner": RUNNERS[job.os]}
        | ({"compile-only": "true"} if job.compile_only else {})
        | ({"package": "true"} if job.gpu else {})
        for job in workflow.cells
    ]
    prefix = "" if workflow.folder == "." else f"{workflow.folder}/"
    pins = ", ".join(quoted(prefix + name) for name in ("buildtool.lock", "buildtool.toml"))
    yield "\n  build:\n    name: ${{ matrix.cell }}\n    runs-on: ${{ matrix.runner }}\n"
    yield strategy(rows) + preparation(workflow)
    for setup in workflow.setups:
        condition = f"contains(fromJSON({quoted(json.dumps(list(setup.cells)))}), matrix.cell)"
        yield f"      - if: {condition}\n        run: {scalar(setup.run)}\n"
    key = f"${{{{ matrix.cell }}}}-${{{{ hashFiles({pins}) }}}}"
    has_packages = any(job.gpu for job in workflow.cells)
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
{KEEP_LOG}"""


def _gpu_job(workflow: Workflow, jobs: Sequence[CellJob]) -> str:
    return f"""
  # Runs once the repository's variable GPU_RUNNER has the label of a Linux runner with a GPU.
{FORK_WARNING}\
  gpu:
    name: gpu ${{{{ matrix.cell }}}}
    needs: build
    if: vars.GPU_RUNNER != '' && !github.event.pull_request.head.repo.fork
    runs-on: ${{{{ vars.GPU_RUNNER }}}}
{strategy([{"cell": job.cell, "suite": job.suite} for job in jobs])}{preparation(workflow)}\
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


def _file_lines(cells: Sequence[str]) -> str:
    return " \\\n".join(f"            {cell}.json" for cell in cells)


def _cells_comparison(cells: Sequence[str]) -> str:
    """Return steps that compare the cells that have results, and fail if a cell's job failed.

    One broken runner then does not hide whether the others agree.
    """
    return f"""\
      - name: Compare the cells' numbers
        run: |
          cd "$RUNNER_TEMP/results"
{BEFORE_RESULTS}{_file_lines(cells)}
{AFTER_RESULTS}"""


def _gpu_comparison(cells: Sequence[str]) -> str:
    return f"""\
      - name: Compare the GPU's numbers
        if: needs.gpu.result != 'skipped'
        run: |
          cd "$RUNNER_TEMP/results"
          buildtool compare \\
{_file_lines(cells)}
"""


def _compare_job(workflow: Workflow, tested: Sequence[str], on_gpu: Sequence[str]) -> Iterator[str]:
    yield f"""
  compare:
    needs: [build{", gpu" * bool(on_gpu)}]
    if: ${{{{ !cancelled() }}}}
    runs-on: {RUNNERS["linux"]}
{preparation(workflow)}\
      - uses: actions/download-artifact@v7
        with:
          pattern: results-*
          merge-multiple: true
          path: ${{{{ runner.temp }}}}/results
"""
    if len(tested) > 1:
        yield _cells_comparison(tested)
    if on_gpu and len(tested[:1]) + len(on_gpu) > 1:
        cells = [*tested[:1], *(f"gpu-{cell}" for cell in on_gpu)]
        yield _gpu_comparison(cells)


def cell_jobs(workflow: Workflow) -> Iterator[str]:
    on_gpu = [job for job in workflow.cells if job.gpu]
    yield from _build_job(workflow)
    if on_gpu:
        yield _gpu_job(workflow, on_gpu)
    if workflow.has_comparison:
        yield from _compare_job(workflow, workflow.tested, [job.cell for job in on_gpu])
