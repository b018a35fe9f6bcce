"""Get a profile's CUDA compiler and libraries into an empty folder, from the configured index."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from store_alone import plan_for
from timed import BUILDTOOL, FETCHED, timed

PARTS = {"linux-cuda": ("cublas",), "linux-cudnn": ("cublas", "cudnn-frontend")}


def with_buildtool(profile: str, folder: Path) -> int:
    """The whole command, which also chooses a toolchain and proves it with a probe compile."""
    (folder / "CMakeLists.txt").write_text("project(empty CXX CUDA)\n", "utf-8")
    command = [*BUILDTOOL, "fetch", "--profile", profile, *FETCHED, "--json"]
    output = timed(command, folder, {"BUILDTOOL_CACHE_DIR": str(folder / "store")})
    return int(json.loads(output)["downloaded_bytes"])


def with_the_store_alone(profile: str, folder: Path) -> int:
    """Only the part that pip also does: download, check and install."""
    command = [sys.executable, str(Path(__file__).with_name("store_alone.py")), *PARTS[profile]]
    return int(timed(command, folder, {"BUILDTOOL_CACHE_DIR": str(folder / "store")}))


def with_pip(profile: str, folder: Path) -> int:
    """pip at its quickest: nothing to resolve, cache or compile. Index pages are not counted."""
    wheels = [package for part in plan_for(PARTS[profile]).parts for package in part.packages]
    command = [sys.executable, "-m", "pip", "install", "--target", "site"]
    command += ["--no-deps", "--no-cache-dir", "--no-compile", "--disable-pip-version-check"]
    timed([*command, *(f"{wheel.name}=={wheel.version}" for wheel in wheels)], folder, {})
    return sum(wheel.size for wheel in wheels)


def main() -> None:
    tools = {"buildtool": with_buildtool, "store": with_the_store_alone, "pip": with_pip}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=tools)
    parser.add_argument("profile", choices=PARTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        size = tools[arguments.tool](arguments.profile, Path(folder))
    print(f"buildtool-measure: megabytes {size / 1e6}")


if __name__ == "__main__":
    main()
