"""Write the GitHub Actions workflow that runs a matrix's cells."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from buildtool.cells.plan import PlannedCell, plan_cells
from buildtool.config.keys import MAX_JOBS
from buildtool.config.matrix import NO_SUITE, Matrix
from buildtool.config.project import Project
from buildtool.config.schema import as_text
from buildtool.drivers import source_tree
from buildtool.errors import UsageError
from buildtool.files import keep_copy, read_text, write_output
from buildtool.host.wheels import installed_wheels
from buildtool.pipeline.request import Request
from buildtool.progress import Reporter
from buildtool.redact import redact
from buildtool.report import github
from buildtool.toolchain.cross import debian_packages, has_no_emulator

_DISTRIBUTION = "gpt2-buildtool"
_HOSTED_MAC = "macos-aarch64"
_MOST_SEARCHED_BYTES = 1 << 28
_MPI_PACKAGES = "libopenmpi-dev openmpi-bin"
_PLACEHOLDER = re.compile(r"(?:(?<=://)|(?<=@))HOST(?=[/:])|(?<=@)COMMIT$")
_PINNED_INSTALL = re.compile(r"pip install -C profile=none '?(git\+https://[^\s'\"]+@[0-9a-f]{40})")


class CiResult(NamedTuple):
    """What `ci` found. `up_to_date` says whether the file needed no change for this call."""

    path: Path
    cells: Sequence[str]
    up_to_date: bool


def _installed_from() -> str:
    """pip's argument for this very copy of buildtool, if it came from a public git URL."""
    wheel = installed_wheels().get(_DISTRIBUTION)
    record = wheel.info / "direct_url.json" if wheel else None
    origin = json.loads(record.read_bytes()) if record and record.is_file() else {}
    url = origin.get("url", "")
    if "vcs_info" in origin and url.startswith("https://") and redact(url) == url:
        return f"git+{url}@{origin['vcs_info']['commit_id']}"
    return ""


def _is_buildtool(project: Project) -> bool:
    """Whether the project is a checkout of buildtool, which need not be the one that runs."""
    try:
        metadata = tomllib.loads(read_text(project.root / "pyproject.toml", 4 << 20))
        return bool(metadata["project"]["name"] == _DISTRIBUTION)
    except (UsageError, ValueError, KeyError, TypeError):
        return False


def _install(matrix: Matrix, project: Project, checked: str, reporter: Reporter) -> str:
    """pip's argument for buildtool. `checked` is the text of a workflow that is being checked."""
    source = matrix.github.install or ("." if _is_buildtool(project) else "")
    if not source:
        source = _installed_from()
        # The copy that wrote the file named itself there, and any other copy may check it.
        if (pinned := _PINNED_INSTALL.search(checked)) and pinned[1] != source:
            source = pinned[1]
            reporter.note(f"the workflow installs {redact(source)}, which is not this copy")
    if not source:
        raise UsageError(
            f"{matrix.where}: does not say where CI gets buildtool",
            'add github.install = "git+https://HOST/PATH@COMMIT", or a path in the repository',
        )
    if not re.search(r"[/.]", source):
        cure = "give a git URL or a path: the name buildtool on PyPI is someone else's package"
        raise UsageError(f"{matrix.where}.github.install: '{source}' is a package's name", cure)
    if words := _PLACEHOLDER.findall(source):
        reporter.warn(
            f"github.install still has the example's {' and '.join(words)}, so CI will fail: "
            "give the address and commit of your copy of buildtool"
        )
    return source


def _job(cell: PlannedCell) -> github.CellJob:
    session = cell.session
    system, cuda = session.profile.os or "linux", session.settings.on("cuda")
    suite = "" if cell.suite == NO_SUITE else cell.suite
    target = session.settings.text("cross")
    cannot_run = has_no_emulator(target) and (system, target) != ("macos", _HOSTED_MAC)
    gpu = cuda and system == "linux" and bool(suite)
    if gpu and session.project.manifest.suite(suite).assets:
        raise UsageError(
            f"cell {cell.name}: suite {suite} needs assets, which its package cannot carry",
            "give the cell a suite without assets",
        )
    # Hosted runners have no GPU, so the libraries would be fetched for nothing.
    return github.CellJob(cell.name, system, suite, cell.compile_only or cuda or cannot_run, gpu)


def _setups(matrix: Matrix, cells: Sequence[PlannedCell]) -> Iterator[github.SetupStep]:
    facts = {cell.name: cell.facts() for cell in cells}
    on_linux = [cell.name for cell in cells if cell.session.profile.os in ("", "linux")]
    # What a setting needs that a hosted Linux runner lacks, and that is no SDK part.
    lacking = [("cross", name, packages) for name, packages in sorted(debian_packages().items())]
    for key, value, packages in [*lacking, ("mpi", "true", _MPI_PACKAGES)]:
        command = f"sudo apt-get update && sudo apt-get install -y {packages}"
        yield github.SetupStep(command, [name for name in on_linux if facts[name][key] == value])
    for setup in matrix.github.setups:
        wanted = {key: list(map(as_text, values)) for key, values in setup.when.items()}
        fits = (n for n, row in facts.items() if all(row[key] in wanted[key] for key in wanted))
        yield github.SetupStep(setup.run, list(fits))


def _may_publish_numbers(project: Project) -> bool:
    """Search the project's files for the mark of a number. A project too large to search may."""
    left = _MOST_SEARCHED_BYTES
    for name, entry in source_tree.walk(project.root, project.build_root):
        with suppress(OSError):
            if entry.is_file() and not name.endswith(".md"):
                left -= max(entry.stat().st_size, 4096)
                if left < 0 or b"buildtool-number" in Path(entry).read_bytes():
                    return True
    return False


def _warn_of_gaps(workflow: github.Workflow, project: Project, reporter: Reporter) -> None:
    """Warn of a workflow that cannot pass, or that can pass with no test run."""
    table = f"[matrix.{workflow.matrix}]"
    if workflow.has_comparison and not _may_publish_numbers(project):
        reporter.warn(
            "no file of the project prints `buildtool-number:`, so the job that compares the "
            "cells' numbers will fail: have a test print one, or add github.compare = false to "
            + table
        )
    has_own_commands = any(job.run for job in workflow.commands.values())
    if any(job.gpu for job in workflow.cells) and not (workflow.tested or has_own_commands):
        reporter.warn(
            "the workflow runs no test until it has a runner with a GPU; to run those that "
            f'need none, add github.jobs.test.run = "buildtool test" to {table}'
        )


def _repository(root: Path) -> Path:
    return next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)


def _keep_edits(path: Path, before: str, text: str, reporter: Reporter) -> None:
    """Save the workflow that `text` will replace, unless it is known to hold nothing by hand."""
    if not before.startswith(github.MARK):
        raise UsageError(
            f"{path}: was not written by `buildtool ci`", "move it away, or rename the matrix"
        )
    if github.is_as_written(before) or before == github.as_first_released(text):
        return
    has_checksum = before != github.without_checksum(before)
    reporter.warn(
        f"{path.name} {'was' if has_checksum else 'may have been'} edited by hand, "
        f"and is kept as {keep_copy(path).name}: put what you need of it into the matrix's "
        "github table, or into a workflow of your own"
    )


def ci(request: Request | None = None, name: str | None = None, *, check: bool = False) -> CiResult:
    """Write .github/workflows/NAME.yml, or with `check` only compare it."""
    request = request or Request()
    if request.profile or request.assignments or request.defines or request.gpu:
        raise UsageError("a workflow comes from the manifest alone", "put settings in the matrix")
    # The file must not depend on this machine or its variables.
    name, matrix, cells = plan_cells(replace(request, env={"BUILDTOOL_PROFILE": "linux-cpu"}), name)
    if not 0 < len(cells) <= MAX_JOBS:
        raise UsageError(
            f"{matrix.where}: has {len(cells)} cells, and GitHub takes 1 to {MAX_JOBS}",
            "split the matrix, or change what it excludes",
        )
    project = cells[0].session.project
    if project.shipped:
        raise UsageError(f"there is no project in or above {project.home}", "run this in one")
    repository = _repository(project.root)
    path = repository / ".github" / "workflows" / f"{name}.yml"
    before = read_text(path, 4 << 20) if path.exists() else None
    workflow = github.Workflow(
        matrix=name,
        folder=project.root.relative_to(repository).as_posix(),
        install=_install(matrix, project, before if check and before else "", request.reporter),
        cells=[_job(cell) for cell in cells],
        setups=[setup for setup in _setups(matrix, cells) if setup.cells],
        commands=matrix.github.jobs,
        compare=matrix.github.compare,
    )
    if not check:
        _warn_of_gaps(workflow, project, request.reporter)
    text = github.render(workflow)
    # The checksum does not count here, since the commit that the file installs may be edited.
    up_to_date = before is not None and github.without_checksum(before) == text
    if check and matrix.github.fits_first_release and before == github.as_first_released(text):
        up_to_date = True
        request.reporter.note(
            f"an earlier buildtool wrote {path.name}, and it still fits the manifest; "
            f"run `buildtool ci {name}` to also keep the log of a failed cell"
        )
    if not check and not up_to_date:
        if before is not None:
            _keep_edits(path, before, text, request.reporter)
        write_output(path, github.with_checksum(text))
    return CiResult(path, [cell.name for cell in cells], up_to_date)
