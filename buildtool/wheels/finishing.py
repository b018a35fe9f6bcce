"""Inspect the wheel that a package has built, and make it stand alone."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from buildtool.binaries import fit, nvidia
from buildtool.binaries.model import Binary
from buildtool.binaries.read import mapped
from buildtool.config.settings import DEFAULT
from buildtool.errors import BuildtoolError
from buildtool.host import system
from buildtool.host.tools import version_text
from buildtool.sdk import catalog
from buildtool.sdk.runtime import part_of
from buildtool.toolchain.architectures import number
from buildtool.toolchain.assemble import Toolchain
from buildtool.toolchain.plan import wheels_to_require
from buildtool.wheels import manylinux
from buildtool.wheels.building import Build
from buildtool.wheels.relocating import DRIVER, Libraries, drop_link_stubs, relocate
from buildtool.wheels.store import BuiltWheel
from buildtool.wheels.switches import known_requirements, modules_to_import
from buildtool.wheels.unpacked import UnpackedWheel, unpack

# A program that opens the driver by itself, as the static CUDA runtime does, holds its name.
_DRIVER_NAMES = (b"libcuda.so", b"nvcuda.dll")
# Names from PyTorch's C++ interface, as gcc and MSVC spell them. Its stable interface has none.
_UNSTABLE_TORCH = (b"_ZN3c10", b"_ZNK3c10", b"_ZN2at", b"@c10@@")
_NOT_THE_PACKAGE = re.compile(r"(tests?|testing|docs?|examples?|bench\w*|scripts|tools|setup)")
_LARGEST_TEXT = 1 << 20


def _holds(path: Path, *texts: bytes) -> bool:
    with mapped(path) as file:
        return any(file.find(text) >= 0 for text in texts)


def _uses_cuda(path: Path, binary: Binary) -> bool:
    libraries = (part_of(n) or nvidia.is_nvidias(n) or DRIVER.fullmatch(n) for n in binary.needed)
    return bool(binary.modules) or any(libraries) or _holds(path, *_DRIVER_NAMES)


def _check_cuda(build: Build, binaries: Mapping[Path, Binary]) -> None:
    """Refuse a wheel that came out without CUDA, or with no code for a card that was asked for."""
    name, plan = build.package.name, build.plan
    if not any(_uses_cuda(path, binary) for path, binary in binaries.items()):
        what = "no GPU code and no CUDA library" if binaries else "nothing compiled"
        words = re.findall(r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b", build.package.text)
        of_tools = r"(CMAKE|TORCH)_.*|CUDA_(HOME|PATH|VERSION|VISIBLE_DEVICES)"
        seen = [w for w in dict.fromkeys(words) if re.search("CUDA|GPU", w)]
        seen = [word for word in seen if not re.fullmatch(of_tools, word)]
        hint = f" (its build files mention {', '.join(seen[:6])})" if seen else ""
        raise BuildtoolError(
            f"{name} was built without CUDA: its wheel has {what}",
            f"give its switch for CUDA with -D NAME=VALUE{hint}; "
            f"if it has none, use plain pip or --profile {system.OS}-cpu",
        )
    for card in sorted({number(each) for each in plan.architectures}):
        choices = [pair for binary in binaries.values() for pair in fit.choices(binary, card)]
        if choices and not any(usable for _, usable in choices):
            raise BuildtoolError(
                f"{name} has {fit.describe(module for module, _ in choices)}, "
                f"which architecture {card} cannot run",
                "it went around the toolchain, or ships compiled code: see its own switches, "
                "or name its architectures in cuda.arch",
            )


def _least_driver(build: Build, binaries: Mapping[Path, Binary]) -> int | None:
    """Return the first branch of the driver that serves the cards which the wheel was built for."""
    if not build.plan.cuda:
        return None
    cards = [number(each) for each in build.plan.architectures]
    needs = [fit.driver_needed(binary, cards) for binary in binaries.values()]
    return max([fit.driver_for_releases([build.plan.cuda.toolkit.release]), *needs])


def _libraries(build: Build, toolchain: Toolchain) -> Libraries:
    plan, python = toolchain.plan, build.environment.base
    settings, torch = plan.wanted.settings, plan.wanted.torch
    installed = plan.cuda.toolkit.installed if plan.cuda else None
    uses_toolkit = installed and settings.text("sdk.source") == "system" and not build.portable
    wheels = []
    if plan.cuda and plan.sdk and not uses_toolkit:
        parts = [part.name for part in plan.sdk.all_parts if part.name in catalog.parts()]
        wheels = wheels_to_require(plan.wanted, parts, plan.cuda.toolkit.release)
    return Libraries(
        nvidia=wheels,
        always=settings.words("parts") if settings["parts"].origin != DEFAULT else (),
        torch=torch.folder / "lib" if torch else None,
        sdk=toolchain.sdk.runtime_dirs if toolchain.sdk else (),
        sites=[build.environment.site, python.site, *([torch.folder.parent] if torch else [])],
        fleeting=[system.cache_dir(plan.wanted.env).resolve(), build.work.path],
        keeps_others=not build.portable,
        toolkit=installed.library_dirs if installed and uses_toolkit else (),
    )


def _torch_requirement(build: Build, binaries: Mapping[Path, Binary]) -> list[str]:
    """PyTorch's C++ interface changes with each minor release."""
    torch = build.plan.wanted.torch
    if torch is None or not any(_holds(path, *_UNSTABLE_TORCH) for path in binaries):
        return []
    return [f"torch=={'.'.join(torch.version.split('.')[:2])}.*"]


def undeclared_requirements(wheel: UnpackedWheel) -> list[str]:
    """`torch.utils.cpp_extension` imports setuptools, which an older PyTorch does not require."""
    modules = (path for path in wheel.files() if path.suffix == ".py")
    imports_it = re.compile(rb"(?m)^(?:from|import) +torch\.utils\b.*\bcpp_extension\b")
    return ["setuptools"] if any(imports_it.search(path.read_bytes()) for path in modules) else []


def _tag_for_linux(build: Build, wheel: UnpackedWheel, libraries: Libraries) -> list[str]:
    """Give the wheel the tag that it has earned, and return any warning."""

    def is_supplied(name: str) -> bool:
        in_a_wheel = any(each.part == part_of(name) for each in libraries.nvidia)
        return in_a_wheel or libraries.in_torch(name) or DRIVER.fullmatch(name) is not None

    binaries = {path: each for path, each in wheel.binaries().items() if each.is_linked}
    if not binaries:
        return []
    found = list(manylinux.objections(binaries, is_supplied))
    wheel.set_platform(f"{'linux' if found else manylinux.TAG}_{system.architecture()}")
    warning = f"this wheel is not {manylinux.TAG}, and suits only systems like this one"
    return [f"{warning}: {'; '.join(found[:4])}"] if found else []


def _path_warnings(
    build: Build, wheel: UnpackedWheel, binaries: Mapping[Path, Binary]
) -> list[str]:
    """A package may write the toolkit's place into a file of its own, where it cannot be mended."""
    store = os.fsencode(build.work.path.parents[1].as_posix())
    small = (p for p in wheel.files() if p not in binaries and p.stat().st_size < _LARGEST_TEXT)
    found = [str(wheel.installed_at(path)) for path in small if store in path.read_bytes()]
    warning = f"{build.package.name} has written a folder of its build, which is now gone"
    return [f"{warning}, into {', '.join(found[:4])}"] if found else []


def _top_level_modules(wheel: UnpackedWheel) -> list[str]:
    """Name what the wheel offers for import. Of a namespace, name the packages in it."""
    names = set()
    for path in wheel.files():
        place, stem = wheel.installed_at(path), path.name.partition(".")[0]
        if len(place.parts) == 1 and path.suffix in (".py", ".so", ".pyd"):
            is_module = path.suffix == ".py" or _holds(path, f"PyInit_{stem}".encode())
            names |= {stem} if is_module else set()
        elif place.name == "__init__.py" and len(place.parts) in (2, 3):
            names.add(".".join(place.parts[:-1]))
    return sorted(
        name
        for name in names
        if all(map(str.isidentifier, name.split(".")))
        and not ("." in name and name.partition(".")[0] in names)
        and not _NOT_THE_PACKAGE.fullmatch(name.partition(".")[0])
    )


def finish(build: Build, built: Path, toolchain: Toolchain) -> BuiltWheel:
    """Check the `built` wheel, and return one that needs nothing of its build."""
    plan, python, work = toolchain.plan, build.environment.base, build.work
    wheel = unpack(built, work.path / "unpacked")
    drop_link_stubs(wheel, toolchain.sdk.link_dirs if toolchain.sdk else ())
    own = {
        path: each for path, each in wheel.binaries().items() if not nvidia.is_nvidias(path.name)
    }
    if plan.cuda:
        _check_cuda(build, own)
    libraries = _libraries(build, toolchain)
    python_folder = f"python{version_text(python.version[:2])}"
    wheels = relocate(wheel, libraries, python_folder, plan.wanted.env)
    requirements = [*_torch_requirement(build, own), *(each.any_of_its_major for each in wheels)]
    requirements += undeclared_requirements(wheel) + known_requirements(build.package)
    wheel.require(requirements)
    is_tagged = build.portable and system.OS == "linux"
    warnings = _tag_for_linux(build, wheel, libraries) if is_tagged else []
    warnings += _path_warnings(build, wheel, own)
    shared = {path: each for path, each in own.items() if each.kind == "library"}
    loaded = [path for path, each in shared.items() if not plan.cuda or _uses_cuda(path, each)]
    torch, metadata = plan.wanted.torch, wheel.metadata
    return BuiltWheel(
        name=metadata["Name"],
        version=metadata["Version"],
        path=wheel.pack(work.path / "finished"),
        cached=False,
        cuda_version=plan.cuda.toolkit.release if plan.cuda else None,
        architectures=fit.architectures_of(own.values()),
        least_driver=_least_driver(build, own),
        torch=torch.version if torch else None,
        requirements=requirements,
        imports=[*_top_level_modules(wheel), *modules_to_import(build.package)],
        libraries=[str(wheel.installed_at(path)) for path in loaded],
        needs_driver=any(DRIVER.fullmatch(name) for each in own.values() for name in each.needed),
        warnings=warnings,
    )
