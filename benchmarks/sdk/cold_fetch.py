"""Get a profile's CUDA compiler and libraries into an empty folder, from the configured index."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from timed import BUILDTOOL, FETCHED, timed

from buildtool.host import system
from buildtool.sdk import catalog
from buildtool.sdk.model import Needs
from buildtool.sdk.resolve import resolve

PARTS = {"linux-cuda": ("cublas",), "linux-cudnn": ("cublas", "cudnn-frontend")}


def with_buildtool(profile: str, folder: Path) -> int:
    """The whole command, which also chooses a toolchain and proves it with a probe compile."""
    (folder / "CMakeLists.txt").write_text("project(empty CXX CUDA)\n", "utf-8")
    command = [*BUILDTOOL, "fetch", "--profile", profile, *FETCHED, "--json"]
    output = timed(command, folder, {"BUILDTOOL_CACHE_DIR": str(folder / "store")})
    return int(json.loads(output)["downloaded_bytes"])


def with_pip(profile: str, folder: Path) -> int:
    """pip at its quickest: nothing to resolve, cache or compile. Index pages are not counted."""
    platform = system.platform()
    needs = Needs(platform, PARTS[profile], catalog.releases(platform)[0].version, "fetch")
    wheels = [package for part in resolve(needs, os.environ).parts for package in part.packages]
    command = [sys.executable, "-m", "pip", "install", "--target", "site"]
    command += ["--no-deps", "--no-cache-dir", "--no-compile", "--disable-pip-version-check"]
    timed([*command, *(f"{wheel.name}=={wheel.version}" for wheel in wheels)], folder, {})
    return sum(wheel.size for wheel in wheels)


def main() -> None:
    tools = {"buildtool": with_buildtool, "pip": with_pip}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=tools)
    parser.add_argument("profile", choices=PARTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        size = tools[arguments.tool](arguments.profile, Path(folder))
    print(f"buildtool-number: megabytes {size / 1e6}")


if __name__ == "__main__":
    main()
