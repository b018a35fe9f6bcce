"""Get SDK parts and assets ahead of time, so that later commands work offline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from buildtool.drivers.conan import find_conanfile
from buildtool.errors import UsageError, suggestion
from buildtool.workflows.build import build_held
from buildtool.workflows.request import Request
from buildtool.workflows.session import Session, holding, open_session
from buildtool.workflows.survey import survey
from buildtool.workflows.toolchain import working_toolchain


class FetchResult(NamedTuple):
    """`parts` maps each SDK part to its version, and `assets` each asset to its path."""

    profile: str
    parts: Mapping[str, str]
    assets: Mapping[str, Path]
    downloaded_bytes: int


def _has_dependencies(session: Session) -> bool:
    """Whether configuring the project fetches something."""
    project = session.project
    if project.shipped:
        return False
    return bool(find_conanfile(project, session.settings)) or survey(project).fetches


def fetch(
    request: Request | None = None,
    assets: Sequence[str] = (),
    *,
    suite: str | None = None,
    all_assets: bool = False,
) -> FetchResult:
    """Get the SDK parts, the project's dependencies, and the named or the `suite`'s assets."""
    session = open_session(request or Request())
    manifest = session.project.manifest
    names = list(manifest.assets if all_assets else assets)
    for name in names:
        if name not in manifest.assets:
            raise UsageError(
                f"the project has no asset '{name}'", suggestion(name, manifest.assets)
            )
    if suite is not None:
        names += manifest.suite(suite).assets
    with holding(session.folder, session.reporter):
        toolchain = working_toolchain(session, session.wanted())
        if _has_dependencies(session):
            build_held(session, configure_only=True)
    library = session.assets()
    paths = library.get(names)
    sdk_plan, sdk = toolchain.plan.sdk, toolchain.sdk
    return FetchResult(
        profile=session.profile.name,
        parts={part.name: part.version for part in sdk_plan.parts} if sdk_plan else {},
        assets=paths,
        downloaded_bytes=library.downloaded_bytes + (sdk.downloaded_bytes if sdk else 0),
    )
