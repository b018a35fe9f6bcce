"""CMake alone builds the programs, also with a vendor's BLAS."""

import importlib.util
import os
import re
from pathlib import Path

import pytest

from tests.gpt2.programs import Command
from tests.support.cli import ROOT
from tests.support.tools import lacking, need


@pytest.fixture
def cmake(tmp_path):
    return Command([need("cmake")], tmp_path)


@pytest.mark.parametrize(
    ("option", "cause"),
    [("GPT2_BLAS=mkl", "none, openblas, accelerate"), ("GPT2_CUDNN=ON", "needs GPT2_CUDA")],
)
def test_an_impossible_option_is_refused(cmake, option, cause):
    assert cause in cmake("-S", ROOT, "-B", "build", f"-D{option}", status=1).stderr


def openblas_prefix(source):
    if source == "system":
        found = [
            *Path("/usr/include").glob("*/openblas*/cblas.h"),
            *Path("/usr/include").glob("openblas/cblas.h"),
        ]
        return "" if found else lacking("libopenblas-dev is not installed")
    if source == "wheel":
        spec = importlib.util.find_spec("scipy_openblas32")
        return (
            Path(spec.origin).parent if spec else pytest.skip("scipy-openblas32 is not installed")
        )
    return os.environ.get("TESTS_OPENBLAS_PREFIX") or pytest.skip(
        "TESTS_OPENBLAS_PREFIX is not set"
    )


@pytest.mark.extended
@pytest.mark.parametrize("source", ["system", "wheel", "prefix"])
def test_openblas_passes_the_smoke_suite(cmake, tmp_path, shared_store, source):
    prefix = openblas_prefix(source)
    options = ["-DGPT2_BLAS=openblas", "-DGPT2_WERROR=ON", f"-DCMAKE_PREFIX_PATH={prefix}"]
    options.append(f"-DCMAKE_CXX_COMPILER_LAUNCHER={need('ccache')}")
    env = {"CCACHE_DIR": str(shared_store / "plain-cmake"), "CCACHE_BASEDIR": str(tmp_path)}
    cmake("-S", ROOT, "-B", "build", "-G", "Ninja", *options)
    rules = (tmp_path / "build" / "build.ninja").read_text(encoding="utf-8")
    linked = re.findall(r"\S*openblas\w*\.(?:so|dylib|lib)\b", rules)
    assert linked and all(Path(prefix).name in library for library in linked)
    cmake("--build", "build", env=env)
    Command([need("ctest")], tmp_path / "build")(
        "-L", "smoke", "--output-on-failure", "--no-tests=error"
    )
    assert (
        "OpenBLAS"
        in Command([tmp_path / "build" / "bin" / "gpt2_cpp"], tmp_path)("--version").stdout
    )
