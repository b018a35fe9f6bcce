"""Resolve a request: its project, profile, settings and build folder."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from buildtool import redact
from buildtool.config.profiles import Profile, load_profile
from buildtool.config.project import Project, find_project
from buildtool.config.settings import Assignment, Settings, resolve_settings
from buildtool.errors import MissingError, UsageError
from buildtool.files import write_if_changed
from buildtool.host import system
from buildtool.host.gpu import find_gpus
from buildtool.locking import locked
from buildtool.progress import Reporter
from buildtool.record.layout import BuildFolder
from buildtool.workflows.request import Request

if TYPE_CHECKING:
    from buildtool.assets.library import Library
    from buildtool.toolchain.plan import Wanted

# A `-D` of one of these is the setting under another name, so that the plan knows of it.
_SETTING_OF_DEFINE = {
    "CMAKE_BUILD_TYPE": "build-type",
    "CMAKE_C_COMPILER": "compiler",
    "CMAKE_CUDA_HOST_COMPILER": "compiler",
    "CMAKE_CXX_COMPILER": "compiler",
    "CMAKE_CUDA_ARCHITECTURES": "cuda.arch",
}


class Session(NamedTuple):
    """`defines` are the user's `-D`s, and `env` the user's environment with `--gpu` applied."""

    request: Request
    project: Project
    profile: Profile
    settings: Settings
    defines: Mapping[str, str]
    env: Mapping[str, str]
    folder: BuildFolder

    @property
    def reporter(self) -> Reporter:
        return self.request.reporter

    def wanted(self) -> Wanted:
        from buildtool.toolchain.plan import Wanted

        return Wanted(
            self.project, self.profile, self.settings, self.env, self.request.compile_only
        )

    def assets(self) -> Library:
        from buildtool.assets.library import Library

        return Library(self.project, self.settings, self.env, self.reporter, self.request.offline)


@contextmanager
def holding(folder: BuildFolder, reporter: Reporter) -> Iterator[None]:
    """Have a build folder to oneself."""
    with locked(folder.lock, str(folder.path), reporter):
        write_if_changed(folder.lock.with_name(".gitignore"), "*\n")
        yield


def _with_chosen_gpus(request: Request) -> Mapping[str, str]:
    if request.gpu is None:
        return request.env
    env = {name: value for name, value in request.env.items() if name != "CUDA_VISIBLE_DEVICES"}
    gpus = find_gpus(env)
    if not gpus.cards:
        cause = gpus.problem or "this machine has no NVIDIA GPU"
        raise MissingError(f"--gpu {request.gpu}: {cause}", "leave --gpu out")
    cards = [gpus.find(identifier.strip()) for identifier in request.gpu.split(",")]
    if not all(cards):
        present = ", ".join(f"{card.number} ({card.name})" for card in gpus.cards)
        raise UsageError(f"--gpu {request.gpu}: there is no such GPU", f"choose from: {present}")
    # CUDA numbers the cards in another order than nvidia-smi; a UUID means the same to both.
    return env | {"CUDA_VISIBLE_DEVICES": ",".join(card.uuid for card in cards if card)}


def default_profile(env: Mapping[str, str]) -> tuple[str, str]:
    """The profile for this machine, and why."""
    gpus = find_gpus(env)
    if gpus.cards:
        return f"{system.OS}-cuda", f"this machine has a GPU ({gpus.cards[0].name})"
    why = f"the GPU driver is broken ({gpus.problem})" if gpus.problem else "no GPU was found"
    return f"{system.OS}-cpu", why


def _profile(request: Request, project: Project, env: Mapping[str, str]) -> Profile:
    if request.profile is not None:
        return load_profile(request.profile, project, Path.cwd())
    if name := env.get("BUILDTOOL_PROFILE", "").strip():
        request.reporter.note(f"using profile {name}: BUILDTOOL_PROFILE names it")
        return load_profile(name, project, Path.cwd(), "environment BUILDTOOL_PROFILE")
    name, why = default_profile(env)
    request.reporter.note(f"using profile {name}: {why}")
    return load_profile(name, project, Path.cwd())


def _sort_defines(given: Mapping[str, str]) -> tuple[dict[str, str], list[Assignment]]:
    defines, assignments = {}, []
    for typed_name, value in given.items():
        if not re.fullmatch(r"[\w.+/-]+(:[A-Z]+)?", typed_name):
            raise UsageError(f"-D {typed_name}: not a variable's name", "write -D NAME=VALUE")
        name = typed_name.partition(":")[0]
        if redact.is_secret_name(name):
            redact.register(value)
        if name == "CMAKE_CUDA_COMPILER":
            raise UsageError(f"-D {name}: nvcc comes with its toolkit", "set CUDA_HOME instead")
        if name in _SETTING_OF_DEFINE:
            assignments.append(Assignment(_SETTING_OF_DEFINE[name], value, f"-D {name}"))
        else:
            defines[typed_name] = value
    return defines, assignments


def locate_project(request: Request) -> Project:
    project = find_project(Path(request.directory))
    if project.shipped:
        request.reporter.note(
            f"no project in or above {project.home}: using the sources shipped with buildtool"
        )
    return project


def open_session(request: Request) -> Session:
    """Read the configuration. This writes nothing in the project."""
    if request.jobs is not None and request.jobs < 1:
        raise UsageError(f"-j {request.jobs}: not a number of jobs", "give 1 or more")
    project = locate_project(request)
    env = _with_chosen_gpus(request)
    profile = _profile(request, project, env)
    defines, from_defines = _sort_defines(request.defines)
    assignments = [*request.assignments, *from_defines]
    settings = resolve_settings(project.manifest, profile, env, assignments, Path.cwd())
    for key in filter(redact.is_secret_name, settings):
        redact.register(settings.text(key))
    folder = BuildFolder(project.build_root / settings.folder_name)
    return Session(request, project, profile, settings, defines, env, folder)


def check_constraints(session: Session, targets: Sequence[str]) -> None:
    """Apply the project's refusals. No `targets` means all of them."""
    values = session.settings.plain()
    for rule in session.project.manifest.constraints:
        refused = [name for name in rule.targets if not targets or {name, "all"} & set(targets)]
        if rule.refuse and rule.applies(values) and (refused or not rule.targets):
            what = f"{', '.join(refused)} cannot be built" if refused else "cannot build"
            settings = " and ".join(map(session.settings.cite, rule.when))
            raise UsageError(f"{what} with {settings}", rule.hint or f"see {rule.where}")
