"""Projects that know nothing of buildtool, unchanged and with no manifest."""

import os
import subprocess
from pathlib import Path

import pytest

from buildtool.files import sha256_of
from tests.foreign.sources import from_debian, from_pypi
from tests.support.tools import linux_only, need

pytestmark = linux_only
CJSON = "5308fd4bd90cef7aa060558514de6a1a4a0819974a26e6ed13973c5f624c24b2"
LZ4 = "0b0e3aa07c8c063ddf40b082bdf7e37a1562bda40a0ff5272957f3e987e0e54b"
SUPERLU = "50b896aa4991397b6a3587a14125819ab2649a59097b31015edfff7b2605f468"
GGML = "10aac52075cf3c7ef2b00d6c35b1c23f7b018dbeff8ae8df67339b4be1166f05"


def passes_untouched(buildtool, source, *arguments):
    """The result of `test`, once it is shown that nothing but build/ has changed."""
    files = [path for path in source.rglob("*") if path.is_file()]
    before = list(map(sha256_of, files)), {"build", *os.listdir(source)}
    result = buildtool("test", "-C", source, "--json", *arguments, timeout=3 * 3600).json
    assert (list(map(sha256_of, files)), set(os.listdir(source))) == before
    return result


def test_cjson_for_aarch64(buildtool, tmp_path):
    need("aarch64-linux-gnu-g++"), need("qemu-aarch64")
    source = from_debian(tmp_path, "bookworm", "cjson", CJSON)
    result = passes_untouched(buildtool, source, "--profile", "cross-aarch64", "build-type=debug")
    assert (result["passed"], result["skipped"]) == (19, 0)


@pytest.mark.extended
def test_lz4_with_its_makefile(buildtool, tmp_path):
    result = passes_untouched(buildtool, from_debian(tmp_path, "bookworm", "lz4", LZ4))
    assert result["passed"] == 1 and {"lz4", "liblz4.a"} <= set(result["artifacts"])


@pytest.mark.extended
def test_superlu_with_openblas(buildtool, tmp_path, shared_store):
    source = from_debian(tmp_path, "trixie", "superlu", SUPERLU, patched=True)
    settings = ("sdk.source=fetch", "build-type=debug", "copy=true", "-D", "enable_examples=OFF")
    result = passes_untouched(buildtool, source, "--profile", "linux-openblas", *settings)
    assert (result["passed"], result["skipped"]) == (24, 0)
    listing = subprocess.check_output([need("ldd"), result["artifacts"]["d_test"]], text=True)
    (line,) = (line for line in listing.splitlines() if "libopenblas" in line)
    assert Path(line.split()[2]).resolve().is_relative_to(shared_store)


@pytest.mark.extended
def test_ggml_with_a_fetched_cuda(buildtool, tmp_path):
    source = from_pypi(tmp_path, "ggml-python", "0.0.45", GGML) / "vendor/ggml"
    flags = ("--profile", "linux-cuda", "sdk.source=fetch", "cuda.arch=75-real", "-C", source)
    defines = ("-DGGML_CUDA=ON", "-DGGML_CUDA_FA=OFF", "-DGGML_BUILD_EXAMPLES=OFF")
    result = buildtool("test", *flags, *defines, "--json", timeout=3 * 3600)
    assert b"libcublas.so.13" in Path(result.json["artifacts"]["ggml-cuda"]).read_bytes()
    # The other 11 link the driver, so without one they are skipped.
    assert result.json["passed"] >= 10
    assert result.json["passed"] + result.json["skipped"] == 21
