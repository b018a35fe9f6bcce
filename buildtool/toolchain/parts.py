"""Decide which SDK parts a build needs."""

from __future__ import annotations

from collections.abc import Callable

from buildtool.config.manifest import Manifest
from buildtool.config.settings import DEFAULT, Settings
from buildtool.errors import MissingError, UsageError, suggestion
from buildtool.host import libraries, system
from buildtool.host.compilers import Compiler
from buildtool.host.libraries import Library
from buildtool.sdk import catalog
from buildtool.toolchain import cross

# Whether the chosen compiler links a library that this machine has.
Links = Callable[[Library], bool]


def listed_parts(settings: Settings, manifest: Manifest) -> list[str]:
    """The manifest's parts and the user's. A project lists CUDA parts for when CUDA is on."""
    of_project = manifest.settings.get("parts", ())
    names = [*(of_project if isinstance(of_project, tuple) else ()), *settings.words("parts")]
    for name in names:
        if name not in catalog.part_names():
            origin = (
                settings["parts"].origin if name in settings.words("parts") else manifest.table.path
            )
            cure = suggestion(name, catalog.part_names())
            raise UsageError(f"parts ({origin}): unknown part '{name}'", cure)
    if settings.on("cuda"):
        extras = ["cudnn", "cudnn-frontend"] if settings.on("cudnn") else []
        return [*names, "driver", *extras, *(["nccl"] if settings.on("nccl") else [])]
    if settings["parts"].origin not in (DEFAULT, manifest.table.path.name):
        for name in filter(catalog.needs_cuda, settings.words("parts")):
            raise UsageError(
                f"parts ({settings['parts'].origin}): {name} needs CUDA, which is off",
                "choose a CUDA profile, or set cuda=true",
            )
    return [name for name in names if not catalog.needs_cuda(name)]


def choose_openmp(
    settings: Settings, compiler: Compiler, links: Links
) -> tuple[Library | None, list[str], str]:
    """The OpenMP to use if it is on, the parts that it needs, and the reason."""
    if settings["openmp"].value is False:
        return None, [], f"turned off by {settings['openmp'].origin}"
    source = settings.text("sdk.source")
    is_clang = compiler.family == "clang"
    can_fetch = is_clang and system.OS == "linux" and not cross.cross_platform(settings)
    if compiler.pinned or (not (can_fetch and source == "fetch") and links(libraries.OPENMP)):
        return libraries.OPENMP, [], "the compiler has its own"
    if is_clang and system.OS == "macos":
        for library in filter(links, libraries.apple_openmps()):
            return library, [], "through the libomp of Homebrew or MacPorts"
    if not settings.on("openmp"):
        return None, [], "the compiler has none"
    if can_fetch and source != "system":
        return libraries.OPENMP, ["libomp"], "through the SDK's libomp"
    package = {"clang": "libomp", "gcc": "libgomp", "msvc": "the Windows SDK"}[compiler.family]
    raise MissingError(
        f"{settings.cite('openmp')}: {compiler} cannot link an OpenMP program",
        f"install {package}, or use --set openmp=false",
    )


def choose_blas(settings: Settings, compiler: Compiler, links: Links) -> tuple[list[str], str]:
    """The parts that the BLAS setting needs, and the reason."""
    blas, source = settings.text("blas"), settings.text("sdk.source")
    if blas == "accelerate" and system.OS != "macos":
        raise MissingError(f"{settings.cite('blas')} exists only on macOS", "use blas=openblas")
    if blas != "openblas":
        return [], "part of the system" if blas == "accelerate" else ""
    if source != "fetch" and not compiler.pinned and links(libraries.OPENBLAS):
        return [], "the compiler links this machine's OpenBLAS"
    if source == "system":
        raise MissingError(
            f"{settings.cite('blas')}: {compiler} cannot link a call from cblas.h with OpenBLAS",
            "install it (on Debian and Ubuntu: apt install libopenblas-dev), "
            "or use sdk.source=auto",
        )
    return ["openblas"], "through the SDK's OpenBLAS"
