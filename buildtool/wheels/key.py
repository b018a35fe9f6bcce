"""The key under which a wheel is kept: a digest of all that shaped it."""

from __future__ import annotations

import re
from pathlib import Path

from buildtool import __version__
from buildtool.files import sha256_of, short_digest
from buildtool.host import memo, system
from buildtool.host.hardware import describe_machine
from buildtool.host.wheels import normalized
from buildtool.toolchain.jobs import JOB_VARIABLES
from buildtool.wheels.building import Build
from buildtool.wheels.inputs import headers_elsewhere, state_of_named_paths, variables_read_below

# Compilers and backends read these, whether or not the package's own files name them.
_READ_BY_TOOLS = re.compile(
    r"(CMAKE|SKBUILD|SETUPTOOLS|MESON|NVCC|TORCH|PYTORCH|PKG_CONFIG|CUDNN|NCCL)_\w+"
    r"|\w+FLAGS|LD\w*SHARED|SOURCE_DATE_EPOCH|PIP_(BUILD_)?CONSTRAINT"
)
# Build files name these often, but they do not shape a wheel, or buildtool sets them.
_WITHOUT_EFFECT = {
    *JOB_VARIABLES,
    *("MAKEFLAGS", "NVCC_THREADS", "PATH", "PWD", "OLDPWD", "HOME", "USER", "SHELL", "TERM", "_"),
    *("TMPDIR", "TMP", "TEMP", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "LD_LIBRARY_PATH"),
    *("CUDA_HOME", "CUDA_PATH", "CUDA_VISIBLE_DEVICES"),
}
# Their versions leave the compiled code as it is.
_ONLY_TOOLS = {"setuptools", "wheel", "ninja", "cmake", "packaging", "psutil", "pip"}


def _variables(build: Build) -> dict[str, str]:
    """Return the user's variables that this build may read."""
    words = set(re.findall(r"\w+", build.package.text))
    # A name may be put together from a beginning, as in f"DS_BUILD_{name}".
    beginnings = tuple(word for word in words if len(word) > 3 and word.endswith("_"))
    words |= variables_read_below(build.work.sources)
    return {
        name: value
        for name, value in sorted(build.session.env.items())
        if name not in _WITHOUT_EFFECT
        and (name in words or name.startswith(beginnings) or _READ_BY_TOOLS.fullmatch(name))
    }


def _shared_packages(build: Build) -> dict[str, str]:
    """Return the version of each package of the user's that the build sees and names."""
    package = build.package
    named = {
        normalized(name) for name in (*package.imported, *(r.name for r in package.build_requires))
    }
    present = build.environment.base.distributions() if build.plan.wanted.torch else {}
    return {name: present[name].version for name in sorted(named - _ONLY_TOOLS) if name in present}


def wheel_key(build: Build, digest_of_sources: str) -> str:
    """Return the key. It leaves out the environment's folder, so that others can share a wheel."""
    plan, session, torch = build.plan, build.session, build.plan.wanted.torch
    python, specs = build.environment.base, session.project.manifest.specs
    switches = build.switches
    toolkit = plan.cuda and plan.cuda.toolkit.installed
    given = {n: value for n, value in switches.variables.items() if n not in _WITHOUT_EFFECT}
    variables, flags = _variables(build), dict(plan.inherited.honoured)
    texts = [build.package.text, *given.values(), *variables.values(), *flags.values()]
    texts += headers_elsewhere(build.work.sources)
    parts = (
        (__version__, [sha256_of(path) for path in sorted(Path(__file__).parent.glob("*.*"))]),
        (digest_of_sources, list(map(str, build.package.build_requires))),
        (python.version[:2], python.extension_suffix, _shared_packages(build)),
        torch and torch._replace(folder=Path()),
        (plan.compiler, plan.compiler.cxx and memo.file_state(plan.compiler.cxx)),
        (toolkit and toolkit.root, plan.sdk and [(p.name, p.version) for p in plan.sdk.all_parts]),
        {name: value for name, value in plan.values.items() if specs[name].shapes_build},
        (given, switches.cmake, switches.meson, flags, variables),
        state_of_named_paths(texts, system.cache_dir(session.env).resolve()),
        # A package may compile for the very processor that builds it.
        build.portable or (describe_machine(session.env)["cpu"], system.glibc_version()),
    )
    return short_digest(repr(parts))
