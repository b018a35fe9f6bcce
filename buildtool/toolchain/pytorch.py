"""Make a toolchain follow an installed PyTorch: its CUDA release, compilers, ABI and standard."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from buildtool.config.schema import AUTO, TORCH
from buildtool.config.settings import Settings
from buildtool.errors import MissingError, UsageError
from buildtool.host import system
from buildtool.host.compilers import Compiler
from buildtool.host.python import Interpreter, find_interpreter
from buildtool.host.pytorch import Torch, find_torch
from buildtool.host.toolkits import find_toolkits
from buildtool.sdk import catalog
from buildtool.sdk.compatibility import release_numbers

_WHERE_TO_GET = "see https://pytorch.org/get-started/locally/"
# For each C++ standard, the first gcc and clang that compile PyTorch's headers with it.
_OLDEST_COMPILERS = {17: {"gcc": 9, "clang": 9}, 20: {"gcc": 11, "clang": 14}}


def require_torch(python: Interpreter, asker: str, *, with_cuda: bool) -> Torch:
    """Return the interpreter's PyTorch. `asker` says what needs it, for an error."""
    torch = find_torch(python)
    if torch is None:
        raise MissingError(
            f"{asker}, but {python.executable} ({python.origin}) has no PyTorch",
            f"use the environment that has your PyTorch, or install it there: {_WHERE_TO_GET}",
        )
    if with_cuda and not torch.cuda:
        kind = "a ROCm build" if torch.is_rocm else "CPU-only"
        raise MissingError(
            f"{asker}, but {torch} is {kind}, and has no CUDA",
            f"install a CUDA build of PyTorch ({_WHERE_TO_GET}), "
            f"or build without CUDA with --profile {system.OS}-cpu",
        )
    return torch


def torch_of_setting(settings: Settings, env: Mapping[str, str]) -> Torch:
    """Return the PyTorch that `cuda.version=torch` stands for."""
    asker = f"{settings.cite('cuda.version')} needs PyTorch"
    return require_torch(find_interpreter(None, env), asker, with_cuda=True)


def nearest_release(torch: Torch, settings: Settings, env: Mapping[str, str]) -> str:
    """Return PyTorch's CUDA release, or the nearest that can be had, or else nothing.

    PyTorch accepts another minor release, but no other major one.
    """
    source = settings.text("sdk.source")
    installed = [] if source == "fetch" else find_toolkits(env)
    fetchable = () if source == "system" else catalog.releases(system.platform())
    names = [kit.release for kit in installed if kit.release and not kit.problem]
    names += [release.version for release in fetchable]
    major, minor = release_numbers(torch.cuda)
    minors = [numbers[1] for numbers in map(release_numbers, names) if numbers[0] == major]
    return f"{major}.{min(minors, key=lambda m: (abs(m - minor), m))}" if minors else ""


def with_release_of(torch: Torch, settings: Settings, env: Mapping[str, str]) -> Settings:
    """Return the settings with a `cuda.version` that this PyTorch accepts."""
    asked, major = settings.text("cuda.version"), torch.cuda.partition(".")[0]
    if not settings.on("cuda"):
        return settings
    if asked not in (AUTO, TORCH, major):
        if asked.partition(".")[0] != major:
            raise UsageError(
                f"{settings.cite('cuda.version')} does not fit {torch}, "
                f"which has CUDA {torch.cuda}",
                "leave cuda.version out, or install a PyTorch for that release",
            )
        return settings
    if release := nearest_release(torch, settings, env):
        return settings.replacing("cuda.version", release, f"to match {torch}")
    raise MissingError(
        f"{torch} has CUDA {torch.cuda}, and no CUDA {major} toolkit can be had "
        f"for {system.platform()} with {settings.cite('sdk.source')}",
        f"install a PyTorch for another release ({_WHERE_TO_GET}), or set CUDA_HOME",
    )


def objection_to(compiler: Compiler, torch: Torch) -> str:
    """Say why PyTorch's headers would refuse a compiler. Its upper limits are those of nvcc."""
    oldest = _OLDEST_COMPILERS[20 if torch.least_standard >= 20 else 17].get(compiler.family, 0)
    if compiler.version[0] < oldest:
        return f"is too old for PyTorch {torch.version}, which needs {compiler.family} {oldest}"
    return ""


def torch_spelling(architectures: Sequence[str]) -> str:
    """Write CMake's names of architectures as TORCH_CUDA_ARCH_LIST takes them."""
    words = []
    for name in architectures:
        number, _, kind = name.partition("-")
        point = len(number.rstrip("af")) - 1
        words.append(f"{number[:point]}.{number[point:]}{'' if kind == 'real' else '+PTX'}")
    return ";".join(words)


def variables_for(torch: Torch, architectures: Sequence[str]) -> dict[str, str]:
    """Return the variables with which `find_package(Torch)` and PyTorch's extensions work."""
    variables = {
        "Torch_DIR": str(torch.folder / "share/cmake/Torch"),
        # PyTorch would otherwise put any ccache on PATH in front of the compilers.
        "TORCH_NO_COMPILER_WRAPPER": "1",
    }
    if architectures:
        variables["TORCH_CUDA_ARCH_LIST"] = torch_spelling(architectures)
    return variables
