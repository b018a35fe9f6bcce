"""Build causal-conv1d from its sdist into a new environment that has PyTorch."""

import argparse
import os
import shutil
import sys
import tempfile
import venv
from pathlib import Path

from timed import BUILDTOOL, run, timed

PACKAGE = "causal-conv1d==1.7.0"
TORCH = "torch==2.14.1"
IMPORT = "import torch, causal_conv1d_cuda"


def pip_install(python: Path) -> list[str]:
    return [sys.executable, "-m", "pip", "--python", str(python), "install", "--no-cache-dir"]


def new_environment(folder: Path, *requirements: str) -> Path:
    """Make an environment that has PyTorch, and return its Python."""
    venv.create(folder, symlinks=True)
    python = folder / "bin/python"
    run([*pip_install(python), TORCH, *requirements], folder, {})
    return python


def with_buildtool(folder: Path) -> None:
    """Time the install from an empty store, and then the same into a second environment."""
    env = {"BUILDTOOL_CACHE_DIR": str(folder / "store")}
    command = [*BUILDTOOL, "install", PACKAGE, "sdk.source=fetch", "cuda.arch=90-real", "--python"]
    for prefix in ("", "second_"):
        python = new_environment(folder / "env")
        timed([*command, str(python)], folder, env, prefix)
        run([str(python), "-c", IMPORT], folder, {})
        shutil.rmtree(folder / "env")


def with_pip(folder: Path) -> None:
    """Time pip with the installed toolkit. The package then compiles its own architectures."""
    # PyTorch would take the folder above nvcc's for the toolkit, even where nvcc is only a script.
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    included_by_torch = ("cuda_runtime_api.h", "cublas_v2.h", "cusparse.h", "cusolverDn.h")
    if not all((toolkit / "include" / name).is_file() for name in included_by_torch):
        print(f"skipped: plain pip needs a full CUDA 13 toolkit in {toolkit}, or in CUDA_HOME")
        sys.exit(77)
    python = new_environment(folder / "env", "setuptools", "wheel", "packaging", "ninja")
    # Without the second variable, the package downloads a wheel.
    env = {"CUDA_HOME": str(toolkit), "CAUSAL_CONV1D_FORCE_BUILD": "TRUE"}
    timed([*pip_install(python), "--no-build-isolation", PACKAGE], folder, env)
    run([str(python), "-c", IMPORT], folder, {})


def main() -> None:
    installers = {"buildtool": with_buildtool, "pip": with_pip}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("installer", choices=installers)
    install = installers[parser.parse_args().installer]
    with tempfile.TemporaryDirectory() as scratch:
        install(Path(scratch))


if __name__ == "__main__":
    main()
