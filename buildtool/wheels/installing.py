"""Install finished wheels with what they require, and see that they can be imported."""

from __future__ import annotations

import json
import os
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.utils import parse_wheel_filename

from buildtool import process
from buildtool.binaries.read import read_binary
from buildtool.errors import MissingError, StepError, UsageError
from buildtool.host import system
from buildtool.host.loader import Loader
from buildtool.host.python import Interpreter
from buildtool.host.wheels import normalized
from buildtool.redact import redact
from buildtool.wheels.build_env import SCRIPTS, write_constraints
from buildtool.wheels.pip import Runner
from buildtool.wheels.relocating import DRIVER
from buildtool.wheels.store import BuiltWheel, WorkFolder
from buildtool.wheels.undoing import undone_on_failure, uninterrupted
from buildtool.wheels.unpacked import packed_metadata

_OVERRIDES_THE_SYSTEM = "PIP_BREAK_SYSTEM_PACKAGES"
_LACKS_DRIVER = re.compile(
    r"lib(cuda|nvidia-ml)\.so[.0-9]*: cannot open|Found no NVIDIA driver"
    r"|cudaErrorInsufficientDriver|CUDA driver version is insufficient|\b0 active drivers"
)
# Windows does not say which DLL is missing.
_LACKS_A_DLL = re.compile(r"DLL load failed|Could not find module")


def check_can_install(python: Interpreter, env: Mapping[str, str]) -> None:
    """Refuse an environment that cannot be changed, before anything is built for it."""
    cure = (
        f"make a virtual environment with `{python.executable} -m venv .venv`, "
        "and activate it or name it with --python"
    )
    if python.is_managed and env.get(_OVERRIDES_THE_SYSTEM, "").lower() not in ("1", "true", "yes"):
        raise UsageError(
            f"{python.executable} ({python.origin}) is managed by the system, "
            "which forbids installing packages into it",
            cure,
        )
    nearest = next(folder for folder in (python.site, *python.site.parents) if folder.exists())
    if not os.access(nearest, os.W_OK):
        raise MissingError(f"you cannot write to {python.site}", cure)


def _extras_of(wheel: BuiltWheel, extras: Sequence[str]) -> list[str]:
    """Spell extras as the package does, and refuse one that it lacks.

    pip would install the package without such an extra, and an older pip takes `a_b` for another
    extra than `a-b`.
    """
    with zipfile.ZipFile(wheel.path) as archive:
        offered = packed_metadata(archive).get_all("Provides-Extra", [])
    if unknown := [extra for extra in extras if normalized(extra) not in map(normalized, offered)]:
        raise UsageError(
            f"{wheel.name} {wheel.version} has no extra named {unknown[0]}",
            f"its extras are {', '.join(offered)}" if offered else "it has none: leave that out",
        )
    return [extra for extra in offered if normalized(extra) in map(normalized, extras)]


def _logins(items: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """The logins in the addresses that packages require, which pip's report leaves out."""
    required = (text for item in items for text in item["metadata"].get("requires_dist", ()))
    found = (re.match(r"\s*([\w.-]+)[^@;]*@\s*[\w+]+://([^/\s]*@)", text) for text in required)
    return {normalized(match[1]): match[2] for match in found if match}


def _as_requirement(item: Mapping[str, Any], logins: Mapping[str, str]) -> str:
    """Spell an item of pip's report, so that pip fetches the same thing."""
    name, origin = item["metadata"]["name"], item["download_info"]
    if not item["is_direct"]:
        return f"{name}=={item['metadata']['version']}"
    url = origin["url"]
    if login := logins.get(normalized(name)):
        url = re.sub(r"(?<=://)(?:[^/]*@)?", lambda _: login, url, count=1)
    if repository := origin.get("vcs_info"):
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    inside = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"{name} @ {url}{inside}"


def _lacking(
    wheels: Mapping[Path, Sequence[str]], python: Interpreter, runner: Runner, work: WorkFolder
) -> Iterator[str]:
    """Ask pip what else it would install with these wheels and their extras."""
    report, constraints = work.path / "report.json", work.path / "constraints.txt"
    asked = [f"{path}[{','.join(extras)}]" if extras else path for path, extras in wheels.items()]
    options = ["--dry-run", "--report", str(report), "--constraint", str(constraints)]
    write_constraints(python, constraints)
    ran = runner.pip("resolving requirements", "install", *options, *asked)
    if not ran.ok:
        error = ran.failure()
        if kept := re.findall(r"requested \(constraint\) (\S+)", error.output):
            error.cause = f"the requirements conflict with {', '.join(kept)}, which is installed"
            error.cure = "buildtool never replaces PyTorch or its libraries: choose another version"
        raise error
    ours = {normalized(path.name.partition("-")[0]) for path in wheels}
    items = json.loads(report.read_bytes())["install"]
    logins = _logins(items)
    for item in items:
        if normalized(item["metadata"]["name"]) not in ours:
            yield _as_requirement(item, logins)


def _install(wheels: Sequence[Path], runner: Runner) -> None:
    """Install exactly these files. They are given by name, or pip would record their paths."""
    env = {
        name: value
        for name, value in runner.env.items()
        if not name.startswith("PIP_") or name == _OVERRIDES_THE_SYSTEM
    }
    options = ["--no-index", "--no-deps", "--force-reinstall", "--no-warn-script-location"]
    options += [f"--find-links={path.absolute().as_uri()}" for path in wheels]
    names = ("{}=={}".format(*parse_wheel_filename(path.name)) for path in wheels)
    alone = runner.with_env(env | {"PIP_CONFIG_FILE": os.devnull, "PIP_USER": "0"})
    alone.pip("installing", "install", *options, *names).check()


def _has_driver(python: Interpreter, env: Mapping[str, str]) -> bool:
    name = "nvcuda.dll" if system.OS == "windows" else "libcuda.so.1"
    return process.capture(
        [python.executable, "-c", f"import ctypes; ctypes.CDLL({name!r})"], env=env
    ).ok


def _other_missing_libraries(paths: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """The loader names only the first library that it lacks, so the driver's may hide others."""
    loader, found = Loader(env), []
    for path in map(Path, paths):
        binary = read_binary(path, with_gpu_code=False)
        found += loader.load(path, binary).missing if binary and binary.format == "ELF" else []
    return [name for name in dict.fromkeys(found) if not DRIVER.fullmatch(name)]


def _import(wheel: BuiltWheel, python: Interpreter, runner: Runner, work: WorkFolder) -> str:
    """Import a package in a process of its own. Return why that could not be checked, if so."""
    libraries = [os.path.normpath(python.site / place) for place in wheel.libraries]
    words = [*(["torch"] if wheel.torch else []), *wheel.imports, *libraries]
    command = [str(python.executable), "-B", str(SCRIPTS / "import_package.py"), *words]
    # PYTHONPATH might lead to the sources, and not to what was installed.
    env = {name: value for name, value in runner.env.items() if name != "PYTHONPATH"}
    ran = runner.with_env(env).run(f"importing {wheel.name}", command, work.scratch)
    if ran.ok:
        return ""
    error = ran.failure()
    may_be_driver = wheel.needs_driver and _LACKS_A_DLL.search(error.output)
    if (may_be_driver or _LACKS_DRIVER.search(error.output)) and not _has_driver(
        python, runner.env
    ):
        if not (others := _other_missing_libraries(libraries, runner.env)):
            return "it needs NVIDIA's driver, which this machine lacks"
        error.cause = f"importing {wheel.name} failed: it lacks {', '.join(others)}"
    cure = "--no-import-check installs it all the same"
    if missing := re.search(r"No module named '(\w+)'", error.cause):
        cure = f"it needs {missing[1]} without saying so: install that with pip, and try again"
    elif "undefined symbol" in error.cause:
        cure = "a source or library was left out of its link, or a library has another version"
    cause = f"{error.cause}\n  the environment is as it was before"
    raise StepError(cause, cure, output=error.output, log=error.log)


def install_wheels(
    wheels: Sequence[tuple[BuiltWheel, Sequence[str]]],
    python: Interpreter,
    runner: Runner,
    work: WorkFolder,
    *,
    imports: bool,
) -> tuple[list[str], dict[str, str]]:
    """Install each wheel with its extras, all or none.

    Return what else was installed, and for each package whose import is unchecked, the reason.
    """
    extras = {wheel.path: _extras_of(wheel, names) for wheel, names in wheels}
    if others := list(_lacking(extras, python, runner, work)):
        title = f"fetching {', '.join(re.split('[= ]', each)[0] for each in others)}"
        runner.pip(title, "wheel", "--no-deps", "--wheel-dir", work.built, *others).check()
    files = [*work.built.glob("*.whl"), *extras]
    with undone_on_failure(python, files, work.path / "before"):
        with uninterrupted():
            _install(files, runner)
        reasons = {
            wheel.name: _import(wheel, python, runner, work) if imports else "--no-import-check"
            for wheel, _ in wheels
        }
    return list(map(redact, others)), {name: reason for name, reason in reasons.items() if reason}
