"""The built-in kernels give the same bits, whatever runs them and whatever compiled them."""

import hashlib
import json
import shutil

import pytest

from tests.gpt2.programs import TINY, TINY_RUN, published_numbers
from tests.support.tools import need

# 288 rows are more than one block of a product, and enough to share among threads.
RUN = (*TINY_RUN, "-j", TINY / "train.bin", "-b", 6, "-t", 48, "-x", 3, "-m", 1, "-u", 1)
RUN += ("-q", 0.1, "-c", 0.1, "-o", "run", "--json", "report.json")

# Of the weights and moments after RUN. A deliberate change to a kernel's order of sums changes it.
CHECKPOINT_SHA256 = "0b1276ec49dbed40d78af82c61a63e09ec2714a120fd257a608246f8629ba55d"


def assert_the_usual_checkpoint(folder):
    state = (folder / "run" / "state_00000003.bin").read_bytes()  # ends in the model's checksum
    assert hashlib.sha256(state).hexdigest() == CHECKPOINT_SHA256
    return json.loads((folder / "report.json").read_bytes())


@pytest.mark.parametrize("threads", [1, 2, 3, 4])
@pytest.mark.parametrize("isa", ["scalar", "avx2", "avx512", "neon"])
def test_each_instruction_set_and_number_of_threads(train, tmp_path, isa, threads):
    facts = dict(line.split(": ", 1) for line in train("--version").lines[1:])
    if "Accelerate" in facts["libraries"]:
        pytest.skip("this build's products are a vendor's")
    if isa not in train.refusal("--version", env={"GPT2_ISA": "?"}):
        pytest.skip(f"this CPU has no {isa}")
    train(*RUN, env={"GPT2_ISA": isa, "OMP_NUM_THREADS": str(threads)})
    assert f"{isa}, {threads} thread" in assert_the_usual_checkpoint(tmp_path)["device"]


BUILDS = {
    "gcc-debug": (["g++"], ["--set", "build-type=debug", "-D", "GPT2_UNITY=OFF"]),
    "gcc-11-no-openmp": (["g++-11"], ["--set", "compiler=g++-11", "--set", "openmp=false"]),
    "clang": (["clang++"], ["--profile", "linux-clang"]),
    "clang-debug": (["clang++"], ["--profile", "linux-clang", "--set", "build-type=debug"]),
    "aarch64": (["aarch64-linux-gnu-g++", "qemu-aarch64"], ["--profile", "cross-aarch64"]),
    "mingw": (["x86_64-w64-mingw32-g++", "wine"], ["--profile", "cross-windows"]),
}


@pytest.mark.extended
@pytest.mark.parametrize("name", BUILDS)
def test_each_compiler_and_platform(project, tmp_path, name):
    tools, choice = BUILDS[name]
    for tool in tools:
        need(tool)
    flags = (*choice, "--set", "werror=true")
    wanted = published_numbers(project("test", "--json").json)
    got = published_numbers(project("test", "--json", *flags).json)
    assert got["tiny.loss.10"]
    assert got == wanted

    # A folder and a prompt that no code page holds.
    model = shutil.copytree(TINY, tmp_path / "modèle 日本")
    run = (*RUN, "-e", model, "-o", tmp_path / "run", "--json", tmp_path / "report.json")
    project("run", "train_gpt2", *flags, "--", *run)
    assert_the_usual_checkpoint(tmp_path)
    sample = ("--", model, 20, "--prompt", "é日本🙂", "--temperature", 1)
    text = project("run", "gpt2_cpp", *flags, *sample).stdout
    assert text.startswith("é日本🙂")
    assert text == project("run", "gpt2_cpp", *sample).stdout
