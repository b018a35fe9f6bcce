"""Turn a plan into tools on disk and the flags that make them work together."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from buildtool.files import sha256_of, short_digest
from buildtool.host import memo, system
from buildtool.progress import Reporter
from buildtool.sdk.model import Sdk
from buildtool.toolchain import ccache
from buildtool.toolchain.environment import Changes
from buildtool.toolchain.plan import Plan


class Toolchain(NamedTuple):
    """All that a driver needs. The flags are for the host compiler, in C, C++ and CUDA alike.

    `identity` changes when objects built before must not be linked with new ones. `inputs` are
    the files whose change calls for a new plan.
    """

    plan: Plan
    cxx: Path
    cc: Path | None
    sdk: Sdk | None
    compile_flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    launcher: tuple[str, ...]
    build_env: Changes
    run_env: Changes
    identity: str
    inputs: tuple[Path, ...]
    emulator: tuple[str, ...] = ()

    @property
    def sdk_content(self) -> Path | None:
        """The SDK's place in the store, which differs whenever its parts do."""
        return self.sdk.root.resolve() if self.sdk else None

    @property
    def absent_libraries(self) -> list[str]:
        """Libraries that programs may link against stubs of, and that the SDK cannot load."""
        if self.sdk is None:
            return []

        def names(folders: Sequence[Path]) -> set[str]:
            return {
                path.name.partition(".")[0] for folder in folders for path in folder.glob("*.*")
            }

        return sorted(names([self.sdk.root / "lib" / "stubs"]) - names(self.sdk.runtime_dirs))


def fetch_sdk(plan: Plan, reporter: Reporter, offline: bool) -> Sdk | None:
    if plan.sdk is None:
        return None
    from buildtool.sdk.provide import provide

    compiler = plan.compiler
    cc = None if compiler.cxx is None else [compiler.cc or compiler.cxx]
    env = Changes(drop=tuple(plan.inherited.dropped)).apply(plan.wanted.env)
    return provide(plan.sdk, reporter=reporter, offline=offline, cc=cc, env=env)


def _seen_through(link: Path, sdk: Sdk) -> Sdk:
    """The same SDK under a path inside the build, so that no command names the store.

    That gives the compile cache hits between machines, and programs a run path relative to
    themselves. Where links cannot be made, the store's own path serves.
    """
    if not link.is_symlink() or Path(os.readlink(link)) != sdk.root:
        link.unlink(missing_ok=True)
        try:
            link.symlink_to(sdk.root, target_is_directory=True)
        except OSError:
            return sdk

    def moved(path: Path) -> Path:
        return link / path.relative_to(sdk.root)

    gcc = sdk.gcc
    return replace(
        sdk,
        root=link,
        nvcc=sdk.nvcc and moved(sdk.nvcc),
        gcc=gcc
        and replace(
            gcc, cc=moved(gcc.cc), cxx=moved(gcc.cxx), ar=moved(gcc.ar), ranlib=moved(gcc.ranlib)
        ),
        link_dirs=tuple(map(moved, sdk.link_dirs)),
        runtime_dirs=tuple(map(moved, sdk.runtime_dirs)),
    )


def _sanitizer_flags(names: Sequence[str]) -> list[str]:
    if not names:
        return []
    # Undefined behaviour is only printed by default, and the test would pass.
    strict = ["-fno-sanitize-recover=undefined"] if "undefined" in names else []
    return [*(f"-fsanitize={name}" for name in names), *strict, "-fno-omit-frame-pointer"]


def _flags(plan: Plan, sdk: Sdk | None) -> tuple[list[str], list[str]]:
    compile_flags = _sanitizer_flags(plan.wanted.settings.words("sanitize"))
    link_flags = list(compile_flags)
    if sdk and plan.sdk:
        if plan.sdk.part("libomp") or plan.sdk.part("openblas"):
            compile_flags.append(f"-isystem{sdk.root / 'include'}")
        link_flags += [f"-L{folder}" for folder in sdk.link_dirs]
        link_flags += [f"-Wl,-rpath-link,{folder}" for folder in sdk.link_dirs]
        link_flags += sdk.gcc.link_flags if sdk.gcc else ()
    return compile_flags, link_flags


def _run_env(plan: Plan, sdk: Sdk | None) -> Changes:
    folders = [str(folder) for folder in sdk.runtime_dirs] if sdk else []
    prepend = {system.LIBRARY_PATH_VARIABLE: folders}
    if plan.cuda and "address" in plan.wanted.settings.words("sanitize"):
        # The CUDA driver maps memory where the sanitizer keeps its guard.
        prepend["ASAN_OPTIONS"] = ["protect_shadow_gap=0"]
    return Changes(prepend=prepend)


def _compilers(plan: Plan, sdk: Sdk | None) -> tuple[Path, Path | None]:
    if plan.compiler.cxx is not None:
        return plan.compiler.cxx, plan.compiler.cc
    assert sdk is not None and sdk.gcc is not None, "a plan with the pinned compiler lists gcc"
    return sdk.gcc.cxx, sdk.gcc.cc


def _inputs(plan: Plan, sdk: Sdk | None, cxx: Path, cc: Path | None) -> tuple[Path, ...]:
    tools = (cxx, cc, plan.cmake.path, plan.generator.program, plan.ccache)
    return (
        *filter(None, tools),
        *system.search_path(plan.wanted.env),
        *(plan.sdk.inputs if plan.sdk else ()),
        *(sdk.inputs if sdk else ()),
    )


def assemble(plan: Plan, sdk: Sdk | None, sdk_link: Path) -> Toolchain:
    """The toolchain of a build folder, in which `sdk_link` is to lead to the SDK."""
    sdk = sdk and _seen_through(sdk_link, sdk)
    cxx, cc = _compilers(plan, sdk)
    compile_flags, link_flags = _flags(plan, sdk)
    sdk_tools = ""
    if sdk and (sdk.nvcc or sdk.gcc):
        sdk_tools = short_digest(sdk.identity + sha256_of(cxx))
    wanted = plan.wanted
    launcher = plan.ccache and ccache.launcher(
        plan.ccache, wanted.project.home, sdk_tools, wanted.env
    )
    compiler = plan.compiler if plan.compiler.pinned else (plan.compiler, memo.file_state(cxx))
    return Toolchain(
        plan=plan,
        cxx=cxx,
        cc=cc,
        sdk=sdk,
        compile_flags=tuple(compile_flags),
        link_flags=tuple(link_flags),
        launcher=tuple(launcher or ()),
        build_env=Changes(drop=(*plan.inherited.dropped, "CC", "CXX", "CUDACXX")),
        run_env=_run_env(plan, sdk),
        identity=short_digest(repr((compiler, sdk and sdk.identity, plan.inherited.honoured))),
        inputs=_inputs(plan, sdk, cxx, cc),
    )
