"""Resolve a request: its project, profile, settings and build folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from buildtool import redact
from buildtool.config.building import MAKE
from buildtool.config.profiles import Profile, load_profile
from buildtool.config.project import Project, find_project, project_call
from buildtool.config.settings import DEFAULT, Assignment, Settings, resolve_settings
from buildtool.drivers.git import network_variables
from buildtool.errors import MissingError, UsageError
from buildtool.files import write_if_changed
from buildtool.host import system
from buildtool.host.gpu import find_gpus
from buildtool.locking import locked
from buildtool.progress import Reporter
from buildtool.record.layout import STATE_NAME, BuildFolder
from buildtool.toolchain.environment import Changes
from buildtool.workflows.request import Request

if TYPE_CHECKING:
    from buildtool.assets.library import Library
    from buildtool.toolchain.plan import Wanted

# Under `exec` and `env`, this lists the variables that buildtool assigned.
ASSIGNED_VARIABLE = "BUILDTOOL_ASSIGNED"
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

    @property
    def copies(self) -> bool:
        """Whether the build works on a copy of the sources."""
        return self.project.system == MAKE or self.settings.on("copy")

    @property
    def source(self) -> Path:
        """The folder in which the project's own build starts."""
        source = self.project.source
        return self.folder.copy / source.relative_to(self.project.root) if self.copies else source

    def step_env(self, changes: Changes) -> dict[str, str]:
        """The environment of a step that may fetch the project's dependencies."""
        return changes.apply(self.env) | network_variables(self.env, self.request.offline)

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


def _without_our_tools(env: Mapping[str, str]) -> dict[str, str]:
    """Undo `exec` and `env`, or the stand-in compilers would be taken for real ones."""
    ours = env.get(ASSIGNED_VARIABLE, "").split()
    result = {name: value for name, value in env.items() if name not in ours}
    marks = [f"{slash}{STATE_NAME}{slash}" for slash in "/\\"]
    for name in ("PATH", "PKG_CONFIG_PATH", system.LIBRARY_PATH_VARIABLE):
        if name in result:
            folders = result[name].split(os.pathsep)
            result[name] = os.pathsep.join(f for f in folders if not any(m in f for m in marks))
    return result


def with_chosen_gpus(request: Request) -> Mapping[str, str]:
    env = _without_our_tools(request.env)
    if request.gpu is None:
        return env
    env.pop("CUDA_VISIBLE_DEVICES", None)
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


def _needs_cuda(project: Project) -> bool:
    asked = project.manifest.settings.get("cuda")
    if asked is None and project.system != MAKE:
        return "CUDA" in (project_call(project.entry) or ())[1:]
    return asked is True


def _profile(request: Request, project: Project, env: Mapping[str, str]) -> Profile:
    if request.profile is not None:
        return load_profile(request.profile, project, Path.cwd())
    if name := env.get("BUILDTOOL_PROFILE", "").strip():
        request.reporter.note(f"using profile {name}: BUILDTOOL_PROFILE names it")
        return load_profile(name, project, Path.cwd(), "environment BUILDTOOL_PROFILE")
    name, why = default_profile(env)
    if name.endswith("-cpu") and system.OS != "macos" and _needs_cuda(project):
        name, why = f"{system.OS}-cuda", f"the project needs CUDA, though {why}"
    request.reporter.note(f"using profile {name}: {why}")
    return load_profile(name, project, Path.cwd())


def _sort_defines(given: Mapping[str, str]) -> tuple[dict[str, str], list[Assignment]]:
    defines, assignments = {}, []
    for typed_name, value in given.items():
        if not re.fullmatch(r"[\w.+/-]+(:[A-Z]+)?", typed_name):
            raise UsageError(f"-D {typed_name}: not a variable's name", "write -D NAME=VALUE")
        name = typed_name.partition(":")[0]
        if "\0" in value or "\n" in value:
            raise UsageError(f"-D {name}: holds a line break", "write it on one line")
        if redact.is_secret_name(name):
            redact.register(value)
        if name == "CMAKE_CUDA_COMPILER":
            raise UsageError(f"-D {name}: nvcc comes with its toolkit", "set CUDA_HOME instead")
        if name in _SETTING_OF_DEFINE:
            assignments.append(Assignment(_SETTING_OF_DEFINE[name], value, f"-D {name}"))
        else:
            defines[typed_name] = value
    return defines, assignments


def _from_preset(project: Project, settings: Settings) -> list[Assignment]:
    """What the chosen preset says of the tools, as far as no one else has said otherwise."""
    from buildtool.config.presets import preset_variables

    name = settings.text("preset")
    variables = preset_variables(project.source, name, settings.cite("preset"))
    return [
        Assignment(key, variables[variable], f"preset {name}")
        for variable, key in _SETTING_OF_DEFINE.items()
        if variable in variables and settings[key].origin == DEFAULT
    ]


def locate_project(request: Request, *, or_shipped: bool = True) -> Project:
    project = find_project(Path(request.directory), or_shipped=or_shipped)
    if project.shipped:
        request.reporter.note(
            f"no project in or above {project.home}: using the sources shipped with buildtool "
            "(`buildtool init` finds a project in a subfolder)"
        )
    return project


def open_session(request: Request, *, or_shipped: bool = True) -> Session:
    """Read the configuration. This writes nothing in the project."""
    if request.jobs is not None and request.jobs < 1:
        raise UsageError(f"-j {request.jobs}: not a number of jobs", "give 1 or more")
    project = locate_project(request, or_shipped=or_shipped)
    env = with_chosen_gpus(request)
    profile = _profile(request, project, env)
    defines, from_defines = _sort_defines(request.defines)
    assignments = [*request.assignments, *from_defines]
    settings = resolve_settings(project.manifest, profile, env, assignments, Path.cwd())
    if settings.text("preset") and project.system != MAKE:
        assignments += _from_preset(project, settings)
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
