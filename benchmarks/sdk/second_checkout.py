"""Configure and build GPT-2 in a new checkout, with an empty compile cache or a filled one."""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from timed import BUILDTOOL, FETCHED, run, timed

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def build(
    profile: str, cache: Path, runner: Callable[[Sequence[str], Path, Mapping[str, str]], str]
) -> None:
    flags = ["--profile", profile, "--set", "ccache=true", *(FETCHED if "cuda" in profile else ())]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in ("cmake", "gpt2"):
            shutil.copytree(ROOT / name, folder / name)
        for name in ("CMakeLists.txt", "buildtool.toml", "buildtool.lock"):
            shutil.copy(ROOT / name, folder)
        # Neither side's time includes a download.
        run([*BUILDTOOL, "fetch", *flags], folder, {})
        shutil.rmtree(folder / "build")
        runner([*BUILDTOOL, "build", *flags], folder, {"CCACHE_DIR": str(cache)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("state", choices=["cold", "warm"])
    parser.add_argument("profile")
    arguments = parser.parse_args()
    # The cold build's cache stays, for the warm one that follows.
    cache = HERE / "build" / f"ccache-{arguments.profile}"
    if arguments.state == "cold":
        shutil.rmtree(cache, ignore_errors=True)
    elif not cache.exists():
        build(arguments.profile, cache, run)
    build(arguments.profile, cache, timed)


if __name__ == "__main__":
    main()
