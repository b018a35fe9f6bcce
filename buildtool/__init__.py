"""Build and smoke-test C++ and CUDA projects.

Each command is a function here that takes a `Request` and returns data. They are imported on first
use, so that a command pays only for its own.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from buildtool.errors import BuildtoolError as BuildtoolError
    from buildtool.progress import Reporter as Reporter
    from buildtool.workflows.build import build as build
    from buildtool.workflows.clean import clean as clean
    from buildtool.workflows.fetch import fetch as fetch
    from buildtool.workflows.profiles import profiles as profiles
    from buildtool.workflows.request import Request as Request
    from buildtool.workflows.run import run as run
    from buildtool.workflows.show import show as show
    from buildtool.workflows.test import test as test

__version__ = "0.1.0"

_WORKFLOWS = ("build", "clean", "fetch", "profiles", "run", "show", "test")
_MODULES = {
    "BuildtoolError": "errors",
    "Reporter": "progress",
    "Request": "workflows.request",
    **{name: f"workflows.{name}" for name in _WORKFLOWS},
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'buildtool' has no attribute '{name}'")
    return getattr(importlib.import_module(f"buildtool.{_MODULES[name]}"), name)
