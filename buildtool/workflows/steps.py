"""Run a project's build steps, and say why one failed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from buildtool.drivers.step import Step, run_step
from buildtool.errors import StepError
from buildtool.host import resources
from buildtool.record.stamp import Stamp
from buildtool.toolchain.jobs import Jobs, choose_jobs
from buildtool.workflows.session import Session


@contextmanager
def explaining(session: Session, cwd: Path | None = None) -> Iterator[None]:
    """Give a step that fails in here its cause and cure."""
    try:
        yield
    except StepError as error:
        from buildtool.workflows.failure import explain

        raise explain(session, error, cwd or session.folder.path) from None


def _with_full_paths(output: str, cwd: Path) -> str:
    """Through ccache, compilers name sources from the build folder, where the user is not."""

    def full(match: re.Match[str]) -> str:
        path = os.path.normpath(cwd / match[2])
        return match[1] + path if os.path.isfile(path) else match[0]

    return re.sub(r"(?m)(^|from )(\.\.[/\\][^:(\n]+)(?=[:(])", full, output)


def run_checked(session: Session, step: Step) -> str:
    """The output of a step that must succeed."""
    with explaining(session, step.cwd):
        outcome = run_step(step, session.reporter)
        output = _with_full_paths(outcome.output, step.cwd or session.folder.path)
        outcome = outcome._replace(output=output)
        if not outcome.ok:
            raise step.failure(outcome)
    return outcome.output


def _build_environment(session: Session, stamp: Stamp, jobs: Jobs) -> dict[str, str]:
    env = session.step_env(stamp.build_env) | {"NINJA_STATUS": "[%f/%t] "}
    if remote := session.settings.text("ccache.remote"):
        env["CCACHE_REMOTE_STORAGE"] = remote
    if jobs.nvcc_threads > 1:
        # Not on the command line, where the machine's size would decide cache hits and rebuilds.
        env["NVCC_PREPEND_FLAGS"] = (
            f"--threads {jobs.nvcc_threads} {env.get('NVCC_PREPEND_FLAGS', '')}"
        )
    return env


def run_build(
    session: Session, stamp: Stamp, command: Callable[[int], list[str]], cwd: Path | None = None
) -> str:
    """Run the `command` for a number of jobs, again with fewer if memory runs out."""
    parallel = session.project.manifest.make.parallel
    asked = session.request.jobs if parallel else 1
    jobs = choose_jobs(resources.available(), len(stamp.architectures), asked)
    while True:
        env = _build_environment(session, stamp, jobs)
        try:
            return run_checked(
                session, Step("building", command(jobs.compilers), env, session.folder.log, cwd)
            )
        except StepError as error:
            if error.rule != "out-of-memory":
                raise
            killed = error.cause.partition(": ")[2]
            if jobs.compilers * jobs.nvcc_threads == 1:
                error.cause = f"{killed}, even with one job"
                raise
        jobs = Jobs(max(1, jobs.compilers // 2), 1, jobs.reason)
        session.reporter.warn(f"{killed}: retrying with -j {jobs.compilers}")
