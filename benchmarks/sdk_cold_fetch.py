"""Cold time and bytes of a compile-only SDK, beside pip installing the same wheels whole.

    python -m benchmarks.sdk_cold_fetch [--rounds N] [--parts cublas,cudnn-frontend]

Each round starts both in a new process and an empty folder, from the configured package index.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from buildtool.host import system
from buildtool.progress import Reporter
from buildtool.sdk import catalog
from buildtool.sdk.model import Needs, SdkPlan
from buildtool.sdk.provide import provide
from buildtool.sdk.resolve import resolve

TARGETS = {"time": 3, "bytes": 4}


def plan_for(parts: str) -> SdkPlan:
    platform = system.platform()
    release = catalog.releases(platform)[0].version
    needs = Needs(platform, (*parts.split(","), "driver"), release, "fetch", compile_only=True)
    return resolve(needs, os.environ)


def timed(command: list[str], folder: str) -> tuple[float, str]:
    env = os.environ | {"BUILDTOOL_CACHE_DIR": folder}
    start = time.perf_counter()
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stdout


def compare(parts: str, rounds: int) -> None:
    wheels = [package for part in plan_for(parts).parts for package in part.packages]
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-cache-dir", "--no-compile"]
    pip += [f"{wheel.name}=={wheel.version}" for wheel in wheels]
    ours = [sys.executable, "-m", "benchmarks.sdk_cold_fetch", "--parts", parts, "--once"]
    our_times, pip_times, our_bytes = [], [], 0
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            seconds, output = timed(ours, folder)
            our_times.append(seconds)
            our_bytes = int(output)
        with tempfile.TemporaryDirectory() as folder:
            pip_times.append(timed([*pip, "--target", str(Path(folder, "site"))], folder)[0])
    pip_bytes = sum(wheel.size for wheel in wheels)
    for name, times, size in (("buildtool", our_times, our_bytes), ("pip", pip_times, pip_bytes)):
        spread = f"{min(times):.1f} to {max(times):.1f}"
        print(f"{name:10} {statistics.median(times):5.1f} s ({spread})  {size / 1e6:6.1f} MB")
    ratios = {
        "time": statistics.median(pip_times) / statistics.median(our_times),
        "bytes": pip_bytes / our_bytes,
    }
    for name, ratio in ratios.items():
        verdict = "met" if ratio >= TARGETS[name] else "MISSED"
        print(f"pip / buildtool, {name}: {ratio:.1f} (target {TARGETS[name]}: {verdict})")


def main() -> None:
    parser = argparse.ArgumentParser(description="A cold compile-only SDK, beside pip.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--parts", default="cublas")
    parser.add_argument("--once", action="store_true", help="only fetch, and print the bytes")
    options = parser.parse_args()
    if options.once:
        plan = plan_for(options.parts)
        sdk = provide(plan, reporter=Reporter(), offline=False, cc=["cc"], env=os.environ)
        print(sdk.downloaded_bytes)
    else:
        compare(options.parts, options.rounds)


if __name__ == "__main__":
    main()
