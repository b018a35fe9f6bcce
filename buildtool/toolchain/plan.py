"""One frozen choice of tools, with its reasons. Nothing is fetched to make it."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple, cast

from buildtool.config.profiles import Profile
from buildtool.config.project import Project
from buildtool.config.schema import TORCH, Value
from buildtool.config.settings import DEFAULT, Settings
from buildtool.errors import MissingError
from buildtool.host import libraries, system, uv, wsl
from buildtool.host.compilers import Compiler
from buildtool.host.conventions import conventions
from buildtool.host.gpu import find_gpus
from buildtool.host.pytorch import Torch
from buildtool.host.toolkits import find_toolkits
from buildtool.host.tools import Tool
from buildtool.sdk import own_parts
from buildtool.sdk.model import Needs, SdkPlan, Source
from buildtool.sdk.pins import Pin
from buildtool.sdk.resolve import resolve
from buildtool.sdk.runtime import RuntimeWheel, runtime_wheels
from buildtool.toolchain import cross, msvc, parts, pytorch
from buildtool.toolchain.architectures import choose_architectures, uncompilable_ptx
from buildtool.toolchain.ccache import choose_ccache, sharing_notes
from buildtool.toolchain.compiler import (
    CompilerChoice,
    Objection,
    choose_compiler,
    variables_naming,
)
from buildtool.toolchain.cross import Cross
from buildtool.toolchain.cuda import CudaChoice, choose_cuda
from buildtool.toolchain.generator import Generator, choose_cmake, choose_generator
from buildtool.toolchain.variables import Changes, Inherited, sort_variables


class Wanted(NamedTuple):
    """This is everything that a plan is made from."""

    project: Project
    profile: Profile
    settings: Settings
    env: Mapping[str, str]
    compile_only: bool = False
    may_fetch_compiler: bool = True  # allows a pinned compiler as a last resort
    offline: bool = False
    defers_default_parts: bool = True  # leaves cuBLAS to its first use, unless `parts` names it
    torch: Torch | None = None  # the PyTorch that the build must fit


class Plan(NamedTuple):
    """A plan is the choice of every tool for one build, made before anything is fetched."""

    wanted: Wanted
    compiler: Compiler
    cmake: Tool
    generator: Generator
    openmp_library: libraries.LibraryCall | None
    blas: str
    cross: Cross | None
    cuda: CudaChoice | None
    sdk: SdkPlan | None
    ccache: Path | None
    inherited: Inherited
    build_env: Changes
    reasons: Mapping[str, str]  # one for each choice
    notes: tuple[str, ...]  # these and the warnings tell of surprising choices
    warnings: tuple[str, ...]

    @property
    def openmp(self) -> bool:
        return self.openmp_library is not None

    @property
    def target_platform(self) -> str:
        """The platform on which the programs run, such as `windows-x86_64`."""
        return cross.target_platform(self.wanted.settings)

    @property
    def is_mingw(self) -> bool:
        return self.compiler.family == "gcc" and self.target_platform.startswith("windows")

    @property
    def architectures(self) -> tuple[str, ...]:
        return self.cuda.architectures.names if self.cuda else ()

    @property
    def values(self) -> dict[str, Value]:
        """The settings, with what was chosen in place of `auto`."""
        values = self.wanted.settings.plain() | {"openmp": self.openmp, "ccache": bool(self.ccache)}
        values["blas"] = self.blas
        if self.cuda:
            values |= {"cuda.version": self.cuda.toolkit.release, "cuda.arch": self.architectures}
        return values


def check_system(profile: Profile) -> None:
    if profile.os not in ("", system.OS):
        instead = {
            ("windows", "linux"): "MSVC runs only on Windows, but --profile cross-windows makes "
            "Windows programs here with MinGW; ",
            ("linux", "windows"): "use it inside WSL2; ",
        }.get((profile.os, system.OS), "")
        raise MissingError(
            f"profile {profile.name} is for {profile.os}, and this is {system.OS}",
            f"{instead}`buildtool profiles` lists those that work here",
        )


def _compiler_and_cuda(
    wanted: Wanted, objection: Objection
) -> tuple[CudaChoice | None, CompilerChoice]:
    settings, env = wanted.settings, wanted.env
    may_fetch = wanted.may_fetch_compiler and settings.text("sdk.source") != "system"

    def pick(too_new: Objection) -> CompilerChoice:
        def any_objection(compiler: Compiler) -> str:
            too_old = pytorch.objection_to(compiler, wanted.torch) if wanted.torch else ""
            return too_new(compiler) or too_old or objection(compiler)

        return choose_compiler(settings, env, any_objection, may_fetch)

    if not settings.on("cuda"):
        return None, pick(lambda _: "")
    gpus = find_gpus(env)
    architectures = choose_architectures(settings, wanted.project.manifest.constraints, gpus)
    driver = gpus.driver if gpus.cards and not wanted.compile_only else ()
    cuda, compiler = choose_cuda(settings, env, find_toolkits(env), architectures, driver, pick)
    warnings = [f"the GPU driver is broken: {gpus.problem}"] if gpus.problem else []
    if driver:
        warnings += uncompilable_ptx(cuda.architectures.names, cuda.toolkit.release, gpus)
    return cuda._replace(warnings=(*cuda.warnings, *warnings)), compiler


def _own_pins(wanted: Wanted, release: str) -> list[tuple[Pin, str]]:
    platform, major = cross.target_platform(wanted.settings), release.partition(".")[0]
    root = wanted.project.root
    env = uv.in_project(wanted.env, root)
    return [
        own_parts.pin_for_build(part, platform, major, root, env, wanted.offline)
        for part in parts.own_parts_in_force(wanted.settings, wanted.project.manifest)
    ]


def wheels_to_require(wanted: Wanted, names: Collection[str], release: str) -> list[RuntimeWheel]:
    """Return the wheels with these parts' libraries, in the versions that the project pins."""
    platform, root = cross.target_platform(wanted.settings), wanted.project.root
    own = tuple(pin for pin, _ in _own_pins(wanted, release))
    return runtime_wheels(names, platform, release, root, wanted.env, own)


def _plan_sdk(
    wanted: Wanted, names: list[str], cuda: CudaChoice | None
) -> tuple[SdkPlan | None, list[str]]:
    """Return the SDK's plan, and a note for each of the project's own parts that is not locked."""
    settings = wanted.settings
    own = _own_pins(wanted, cuda.toolkit.release if cuda else "")
    if not (names or cuda or own):
        return None, []
    defers = cuda and wanted.defers_default_parts and settings["parts"].origin == DEFAULT
    needs = Needs(
        platform=cross.target_platform(settings),
        parts=tuple(dict.fromkeys(names)),
        cuda=(cuda.toolkit.installed or cuda.toolkit.release) if cuda else None,
        source=cast(Source, settings.text("sdk.source")),
        compile_only=wanted.compile_only,
        project_root=wanted.project.root,
        everything=True,
        deferred=settings.words("parts") if defers else (),
        own=tuple(pin for pin, _ in own),
    )
    return resolve(needs, wanted.env), [note for _, note in own if note]


def _check_mpi(wanted: Wanted) -> None:
    program, cure = conventions().mpi_program, conventions().how_to_get_mpi
    if wanted.settings.on("mpi") and not system.find_program(program, wanted.env):
        raise MissingError(
            f"{wanted.settings.cite('mpi')}: {program} is not on PATH",
            f"install MPI ({cure}), or load its module",
        )


def _check_sanitizers(settings: Settings, compiler: Compiler) -> None:
    if compiler.toolset:
        msvc.check_sanitizers(settings)
    if compiler.is_zig and set(settings.words("sanitize")) - {"undefined"}:
        raise MissingError(
            f"{settings.cite('sanitize')}: {compiler} checks only for undefined behaviour",
            "use --set sanitize=undefined, or another compiler",
        )


def _inherited(compiler: Compiler, env: Mapping[str, str]) -> Inherited:
    inherited = sort_variables(env, variables_naming(compiler, env), compiler.pinned)
    foreign = msvc.foreign_variables(compiler.toolset, env) if compiler.toolset else {}
    return inherited._replace(dropped={**inherited.dropped, **foreign})


def _build_env(
    compiler: Compiler, inherited: Inherited, target: Cross | None, env: Mapping[str, str]
) -> Changes:
    changes = msvc.prompt(compiler.toolset, env) if compiler.toolset else Changes()
    assign = dict(changes.assign)
    if wsl.detect():
        # CMake looks for libraries and programs around every folder on PATH.
        assign["PATH"] = os.pathsep.join(map(str, system.search_path(env)))
    if target and "PKG_CONFIG_LIBDIR" not in env:
        # Without this, pkg-config would offer this machine's libraries to the other platform.
        folder = target.root / "lib/pkgconfig" if target.root else os.devnull
        assign["PKG_CONFIG_LIBDIR"] = str(folder)
    return changes._replace(assign=assign, drop=(*inherited.dropped, "CC", "CXX", "CUDACXX"))


def _following_torch(wanted: Wanted) -> Wanted:
    """Find the PyTorch of `cuda.version=torch`, and put its CUDA release into the settings."""
    settings, torch = wanted.settings, wanted.torch
    if torch is None and settings.on("cuda") and settings.text("cuda.version") == TORCH:
        torch = pytorch.torch_of_setting(settings, wanted.env)
    if torch is None:
        return wanted
    settings = pytorch.with_release_of(torch, settings, wanted.env)
    return wanted._replace(settings=settings, torch=torch)


def make_plan(wanted: Wanted, objection: Objection = lambda _: "") -> Plan:
    """Choose everything. `objection` rules out compilers that a probe has shown to fail."""
    wanted = _following_torch(wanted)
    settings, env = wanted.settings, wanted.env
    check_system(wanted.profile)
    cross.check_settings(settings)
    _check_mpi(wanted)
    listed = parts.listed_parts(settings, wanted.project.manifest)
    cuda, (compiler, compiler_reason, passed_over) = _compiler_and_cuda(wanted, objection)
    _check_sanitizers(settings, compiler)
    inherited = _inherited(compiler, env)
    target = cross.choose_cross(settings, compiler, env)
    build_env = _build_env(compiler, inherited, target, env)
    if wanted.torch:
        of_torch = pytorch.variables_for(wanted.torch, cuda.architectures.names if cuda else ())
        build_env = build_env._replace(assign={**build_env.assign, **of_torch})
    tool_env = build_env.apply(env)

    def links(library: libraries.LibraryCall) -> bool:
        # The flags may be what finds a library. If they are what breaks it, the probe says so.
        given = (inherited.flags("CXXFLAGS"), inherited.flags("LDFLAGS"))
        attempts = [given, ([], [])] if any(given) else [given]
        return any(libraries.try_link(compiler, [library], *f, tool_env).ok for f in attempts)

    openmp, openmp_parts, openmp_reason = parts.choose_openmp(settings, compiler, links)
    blas, blas_parts, blas_reason = parts.choose_blas(settings, compiler, links)
    ccache, ccache_reason = choose_ccache(settings, compiler, wanted.project.home, env)
    reasons = {
        "compiler": "; ".join([compiler_reason, *passed_over]),
        "openmp": openmp_reason,
        "blas": blas_reason,
        "ccache": ccache_reason,
        "cross": target.reason if target else "",
    }
    notes = [f"using {compiler}", *passed_over, *sharing_notes(settings)]
    notes += [f"building against {wanted.torch}"] if wanted.torch else []
    if settings.on("openmp") and not openmp:
        notes.append(f"building without OpenMP: {openmp_reason}")
    lacks_emulator = target and target.platform.emulators and not target.emulator
    warnings = [target.reason] if target and lacks_emulator else []
    if cuda:
        warnings += cuda.warnings
        warnings += msvc.long_path_warning(tool_env) if compiler.toolset else []
        reasons["cuda"] = "; ".join([cuda.reason, *cuda.others])
        reasons["cuda_architectures"] = cuda.architectures.reason
        names = ", ".join(cuda.architectures.names)
        notes += [f"using {cuda.toolkit} for {names}: {cuda.architectures.reason}"]
        notes += [other for other in cuda.others if other not in cuda.warnings]
    notes += [f"ignoring {name}: {why}" for name, why in inherited.dropped.items()]
    names_of_parts = [*listed, *openmp_parts, *blas_parts, *parts.of_compiler(compiler)]
    sdk, sdk_notes = _plan_sdk(wanted, names_of_parts, cuda)
    return Plan(
        wanted=wanted,
        compiler=compiler,
        cmake=choose_cmake(env),
        generator=choose_generator(
            settings, compiler, cuda.toolkit.installed if cuda else None, env
        ),
        openmp_library=openmp,
        blas=blas,
        cross=target,
        cuda=cuda,
        sdk=sdk,
        ccache=ccache,
        inherited=inherited,
        build_env=build_env,
        reasons={choice: reason for choice, reason in reasons.items() if reason},
        notes=(*notes, *sdk_notes),
        warnings=tuple(warnings),
    )
