"""`test --package`: test a package, also on a machine with no compiler and no sources."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from buildtool.config.manifest import DEFAULT_SUITE
from buildtool.errors import MissingError, UsageError, suggestion
from buildtool.files import write_if_changed
from buildtool.host import system
from buildtool.locking import locked
from buildtool.packing.unpacked import run_packed_suite, unpack
from buildtool.pipeline.outcome import BuildResult
from buildtool.pipeline.request import Request
from buildtool.pipeline.resolve import with_chosen_gpus
from buildtool.progress import Reporter
from buildtool.record.layout import BuildFolder
from buildtool.record.package import Description
from buildtool.record.results import TestResult, write_results
from buildtool.report.junit import write_junit
from buildtool.report.old import forget_reports
from buildtool.sdk.runtime import folders_holding
from buildtool.testing.gpu_use import may_use_gpu
from buildtool.testing.suite import TestRun, check_timeout
from buildtool.testing.verdicts import (
    DRIVER_LIBRARIES,
    advice_without_gpu,
    judge,
    warn_of_lost_numbers,
    with_ordered_output,
)
from buildtool.toolchain.generator import choose_cmake
from buildtool.toolchain.variables import Changes


def _check(path: Path, described: Description, suite: str) -> None:
    if described.platform != system.platform():
        raise MissingError(
            f"{path} is for {described.platform}, and this is {system.platform()}",
            "test it on such a machine",
        )
    if suite not in described.suites:
        raise UsageError(
            f"{path} has no suite '{suite}'; those that need assets are not packed",
            suggestion(suite, described.suites),
        )


def _check_libraries(path: Path, described: Description, tests: Sequence[TestResult]) -> None:
    failures = "\n".join(test.output for test in tests if test.status == "failed")
    for name in described.libraries:
        if f"{name}: cannot open" in failures:
            install = f"python -m pip install {' '.join(described.requirements)}"
            raise MissingError(
                f"{path} needs {name}, which is not in Python's wheels, a toolkit or the store",
                f"run `{install}`, or make the package with --bundle",
            )


def _library_folders(
    described: Description, env: Mapping[str, str], reporter: Reporter
) -> list[str]:
    """Find NVIDIA's libraries for a package, and say where each one is."""
    folders = folders_holding(described.libraries, described.requirements, env)
    for name in described.libraries:
        if folder := next((each for each in folders if (each / name).exists()), None):
            reporter.note(f"using {name} from {folders[folder]}: {folder}")
    return list(map(str, folders))


def _is_cuda_build(build_info: Path) -> bool:
    return json.loads(build_info.read_bytes())["settings"]["cuda"]["value"] is True


def test_package(
    request: Request | None,
    path: str | Path,
    suite: str = DEFAULT_SUITE,
    *,
    junit: str | Path | None = None,
    timeout: float | None = None,
    require_gpu: bool = False,
    ctest_arguments: Sequence[str] = (),
) -> TestRun:
    """As `test`, for an archive. It is unpacked under build/packages in the request's folder."""
    forget_reports(junit)
    request, path = request or Request(), Path(path)
    if request.profile or request.assignments or request.defines or request.compile_only:
        raise UsageError("a package is already built", "leave out profiles, settings and -D")
    check_timeout(timeout)
    env = with_chosen_gpus(request)
    parent = Path(request.directory).absolute() / "build" / "packages"
    name = re.sub(r"(?i)(\.tar\.gz|\.zip)$", "", path.name).strip(".") or "package"
    with locked(parent / f"{name}.lock", name, request.reporter):
        if not (parent / ".gitignore").exists():
            write_if_changed(parent / ".gitignore", "*\n")
        package = unpack(path, parent / name)
        described = package.description
        _check(path, described, suite)
        folders = _library_folders(described, env, request.reporter)
        cuda = _is_cuda_build(BuildFolder(package.root).build_info)
        test_env = Changes(prepend={system.LIBRARY_PATH_VARIABLE: folders}).apply(env)
        tests = run_packed_suite(
            package,
            suite,
            choose_cmake(env).path,
            with_ordered_output(test_env, cuda=cuda),
            request.reporter,
            timeout=timeout,
            ctest_arguments=ctest_arguments,
        )
        _check_libraries(path, described, tests)
        tests = judge(tests, DRIVER_LIBRARIES, env, require_gpu, cuda=cuda)
        warn_of_lost_numbers(tests, request.reporter)
        results = BuildFolder(package.place).results(suite)
        write_results(results, suite, BuildFolder(package.root).build_info, tests, env)
    if junit is not None:
        write_junit(Path(junit), {f"{name}.{suite}": tests})
    programs = (file for file in sorted(package.root.glob("bin/*")) if os.access(file, os.X_OK))
    artifacts = {file.name.removesuffix(".exe"): file for file in programs}
    built = BuildResult(described.profile, package.root, artifacts, 0, sorted(artifacts))
    run = TestRun(built, tests, results, package.log)
    failed = {test.name for test in tests if test.status == "failed"}
    started = (word for each in described.tests if each.name in failed for word in each.command[:1])
    if any(may_use_gpu(package.path_of(word)) for word in started):
        run.advice = advice_without_gpu(tests, env, require_gpu, cuda=cuda)
    return run
