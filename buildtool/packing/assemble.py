"""Make a relocatable archive of what a project installs, or install it into a prefix."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from buildtool.config.manifest import DEFAULT_SUITE, Suite
from buildtool.drivers import cmake
from buildtool.drivers.packed_tests import list_tests, pack_tests
from buildtool.errors import BuildtoolError, UsageError
from buildtool.files import move_to_output, remove_tree, sha256_of, write_atomic, write_output
from buildtool.host import system
from buildtool.host.visual_studio import redistributable_dirs
from buildtool.packing.bundle import Sources, add_loaded_names, bundle, replace_stubs
from buildtool.packing.failure import WAY_OUT, explain_failure
from buildtool.packing.fixed_paths import fixed_paths
from buildtool.packing.own_libraries import built_libraries, loading_faults, pack_libraries_of_tests
from buildtool.packing.run_paths import RunPaths
from buildtool.packing.unpacked import run_packed_suite, unpack
from buildtool.pipeline.outcome import AfterBuild, Build, BuildResult
from buildtool.pipeline.portability import warn_if_tuned_for_this_machine
from buildtool.pipeline.session import Session
from buildtool.record import archive
from buildtool.record.layout import BuildFolder
from buildtool.record.package import NAME, Description, write_description
from buildtool.record.results import TestResult
from buildtool.record.stamp import Stamp
from buildtool.redact import holds_secret
from buildtool.sdk.runtime import parts_loaded_by
from buildtool.testing.assertions import warn_of_unchecked_asserts
from buildtool.testing.listing import secrets_of_tests, test_directory
from buildtool.testing.programs import packed_suites, targets_of_tests
from buildtool.testing.verdicts import judge, with_ordered_output
from buildtool.toolchain.cross import why_nothing_runs
from buildtool.toolchain.plan import wheels_to_require

_REQUIREMENTS = "requirements.txt"
_OWN_FILES = (NAME, archive.CHECKSUMS, _REQUIREMENTS, "build-info.json", "tests")
# All that the smoke test keeps of the environment.
_KEPT = r"HOME|USERPROFILE|SYSTEMROOT|WINDIR|TE?MP(DIR)?|CUDA_VISIBLE_DEVICES|WINE(PREFIX|DEBUG)"


class _Packed(NamedTuple):
    build: BuildResult
    archive: Path | None
    sha256: str | None
    prefix: Path | None
    requirements: Sequence[str]
    system_libraries: Sequence[str]
    tests: Sequence[TestResult]


class PackageResult(_Packed, AfterBuild):
    """A finished package, which is either an `archive` or an installation in a `prefix`.

    `requirements` are the wheels, and `system_libraries` the files, that a machine must have.
    `tests` are the results of the smoke test.
    """

    @property
    def passed(self) -> int:
        return sum(test.status == "passed" for test in self.tests)

    @property
    def skipped(self) -> int:
        return sum(test.status == "skipped" for test in self.tests)


def _project_name(session: Session) -> str:
    name = cmake.cached(session.folder).get("CMAKE_PROJECT_NAME", session.project.root.name)
    return re.sub(r"[^\w.+-]+", "_", name)


def _install(session: Session, stamp: Stamp, root: Path) -> None:
    root.mkdir(parents=True)
    for_tests = partial(targets_of_tests, session, stamp, packed_suites(session))
    if outside := session.system.install(session, stamp, root, for_tests):
        session.reporter.warn(
            f"the project installs outside its prefix, so these were neither written nor packed: "
            f"{', '.join(outside)}"
        )
    if taken := [name for name in _OWN_FILES if (root / name).exists()]:
        raise UsageError(
            f"the project installs {taken[0]}, which is a package's own", "install it under share/"
        )


def _check_content(session: Session, is_tests_enough: bool) -> None:
    """For a project that installs nothing. Its tests can still travel to a machine with a GPU."""
    cause = f"{session.project.root}: the project installs nothing under its prefix"
    cure = session.system.traits.how_to_install
    if not is_tests_enough:
        raise UsageError(cause, cure)
    session.reporter.warn(f"{cause}, so the package has only its tests; {cure}")


def _sdk_dirs(stamp: Stamp) -> list[Path]:
    lists = (texts for name, texts in stamp.run_env.prepend.items() if name.endswith("PATH"))
    return [Path(text) for texts in lists for text in texts if os.path.isdir(text)]


def _sources(session: Session, stamp: Stamp, tools: Mapping[str, Any]) -> Sources:
    can_be_asked = tools["cxx"] != "pinned" and tools["compiler"] != "msvc"
    of_msvc = redistributable_dirs(stamp.build_env.apply(session.env), tools["target_platform"])
    compiler = Path(tools["cxx"]) if can_be_asked else None
    return Sources(_sdk_dirs(stamp), compiler, session.env, of_msvc)


def _suite_variables(session: Session, suite: Suite) -> dict[str, str]:
    """A secret is left to a variable of the same name on the machine that runs the tests."""
    variables = session.assets().expand(suite.env)
    for name in [name for name, value in variables.items() if holds_secret(f"{name}={value}")]:
        session.reporter.warn(f"{name} holds a secret: set it where the package is tested")
        del variables[name]
    return variables


def _fill(
    session: Session,
    stamp: Stamp,
    root: Path,
    tools: Mapping[str, Any],
    own: Mapping[str, Path],
    everything: bool,
) -> tuple[Description, list[str]]:
    """Add tests, libraries and records to what was installed. Also names the system's libraries."""
    suites = {
        name: Suite(labels=suite.labels, env=_suite_variables(session, suite))
        for name, suite in session.project.manifest.suites.items()
        if not suite.assets
    }
    selects_all = any(not suite.labels for suite in suites.values())
    labels = None if selects_all else {label for s in suites.values() for label in s.labels}
    env = {**session.env, **secrets_of_tests(session, stamp)}
    described = list_tests(stamp, test_directory(session, stamp), labels, env)
    sources = [session.folder.copy, session.project.root]
    build_program = session.system.tests(session, stamp).target_command[:1]
    tests = pack_tests(described, sources, session.folder.path, stamp, root, build_program)
    pack_libraries_of_tests(root, own)
    platform = tools["target_platform"]
    libraries = root / ("bin" if platform.startswith("windows") else "lib")
    left = bundle(root, libraries, _sources(session, stamp, tools), everything=everything)
    RunPaths(root, libraries, _sdk_dirs(stamp), session.folder.path, own).rewrite(session.env)
    parts, release = parts_loaded_by(left.nvidia), tools["cuda_version"] or ""
    wheels = wheels_to_require(session.wanted(), parts, release) if parts else []
    required = [wheel.requirement for wheel in wheels]
    description = Description(
        root.name, session.profile.name, platform, left.nvidia, required, suites, tests
    )
    write_description(root, description)
    write_atomic(root / _REQUIREMENTS, "".join(f"{line}\n" for line in required))
    shutil.copy(session.folder.build_info, root)
    archive.write_checksums(root)
    return description, left.system


def _smoke_test(
    session: Session, stamp: Stamp, path: Path, can_bundle: Callable[[str], bool]
) -> list[TestResult]:
    """Far from the build, and with none of the user's variables."""
    env = {name: value for name, value in session.env.items() if re.fullmatch(_KEPT, name)}
    env["PATH"] = f"{env.get('SYSTEMROOT')}\\System32" if system.OS == "windows" else os.defpath
    with tempfile.TemporaryDirectory(prefix="buildtool-package-") as scratch:
        package = unpack(path, Path(scratch, "elsewhere"))
        if DEFAULT_SUITE not in package.description.suites:
            return []
        if package.description.libraries or stamp.emulator:
            env = stamp.run_env.apply(env)
        cuda = session.settings.on("cuda")
        env = with_ordered_output(env, cuda=cuda and not stamp.emulator)
        tests = run_packed_suite(
            package,
            DEFAULT_SUITE,
            Path(stamp.cmake),
            env,
            session.reporter,
            emulator=stamp.emulator,
        )
        tests = judge(tests, stamp.absent_libraries, session.env, require_gpu=False, cuda=cuda)
        if failed := [test for test in tests if test.status == "failed"]:
            raise explain_failure(session, stamp, package, failed, can_bundle)
    return tests


def _copy_to_prefix(root: Path, prefix: Path, name: str) -> None:
    shutil.copy(BuildFolder(root).build_info, _made(root / "share" / name))
    for own in _OWN_FILES:
        remove_tree(root / own)
    for path in sorted(root.rglob("*")):
        target = prefix / path.relative_to(root)
        if path.is_symlink() or path.is_file():
            # Replaced, not overwritten, so that a program that is running lives on.
            target.unlink(missing_ok=True)
            shutil.copy2(path, _made(target.parent), follow_symlinks=False)


def _made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _is_filled(path: Path) -> bool:
    """A link, pipe or device is there to be written through, and an empty file holds nothing."""
    return path.is_dir() or (path.is_file() and not path.is_symlink() and path.stat().st_size > 0)


def _refuse_to_replace_others(path: Path, checksum: Path) -> None:
    """Only an earlier package and its checksum give way to a new one."""
    line = rb"[0-9a-f]{64}  %s\r?\n" % re.escape(os.fsencode(path.name))
    has_record = checksum.is_file() and bool(re.fullmatch(line, checksum.read_bytes()))
    foreign = checksum if _is_filled(checksum) and not has_record else None
    if _is_filled(path):
        # One that cannot be read may be a package that was cut short.
        is_package = archive.is_package(path)
        foreign = foreign if is_package or (is_package is None and has_record) else path
    if foreign:
        raise UsageError(
            f"{foreign}: was not written by `buildtool package`",
            "move it away, or name another folder with --output",
        )


def make_package(
    session: Session,
    build: Build,
    *,
    output: Path | None = None,
    prefix: Path | None = None,
    everything: bool = False,
    smoke_test: bool = True,
) -> PackageResult:
    """Package a finished build, whose folder the caller has locked."""
    built, stamp = build
    folder, name = session.folder, _project_name(session)
    tools = json.loads(folder.build_info.read_bytes())["toolchain"]
    stage = folder.state / "package"
    root = stage / f"{name}-{folder.path.name}"
    suffix = ".zip" if tools["target_platform"].startswith("windows") else ".tar.gz"
    packed = stage / (root.name + suffix)
    path = (output or session.project.home / "dist") / packed.name
    checksum = path.with_name(f"{path.name}.sha256")
    if not prefix:
        _refuse_to_replace_others(path, checksum)

    def can_bundle(library: str) -> bool:
        is_possible = not everything and system.OS != "macos"
        return is_possible and _sources(session, stamp, tools).has(library)

    warn_if_tuned_for_this_machine(session)
    remove_tree(stage)
    try:
        _install(session, stamp, root)
        replace_stubs(root, _sdk_dirs(stamp))
        add_loaded_names(root)
        is_empty = not any(path.is_file() for path in root.rglob("*"))
        own = built_libraries(stamp)
        with session.reporter.task("packing"):
            description, of_system = _fill(session, stamp, root, tools, own, everything)
            if is_empty:
                _check_content(session, bool(description.tests) and not prefix)
            archive.write_archive(root, packed)
        faults = list(loading_faults(root, own))
        if smoke_test and (fault := next((each for each in faults if each.is_certain), None)):
            raise BuildtoolError(f"in the package, {fault.cause}", f"{fault.cure}; {WAY_OUT}")
        runs = smoke_test and not (session.request.compile_only or why_nothing_runs(stamp.emulator))
        tests = _smoke_test(session, stamp, packed, can_bundle) if runs else []
        warn_of_unchecked_asserts(session, stamp, tests)
        for fault in (*faults, *fixed_paths(root, [session.project.root, folder.path])):
            session.reporter.warn(f"in the package, {fault.cause}; {fault.cure}")
        result = PackageResult(
            built, None, None, prefix, description.requirements, of_system, tests
        )
        if prefix:
            _copy_to_prefix(root, prefix, name)
            return result
        digest = sha256_of(packed)
        move_to_output(packed, _made(path.parent) / path.name)
        write_output(checksum, f"{digest}  {path.name}\n")
        return result._replace(archive=path, sha256=digest)
    finally:
        remove_tree(stage)
