"""The CUDA programs on a real card of architecture 80 or later."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.tools import need

pytestmark = [
    pytest.mark.extended,
    pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU"),
]

VARIANTS = {
    "fp32": ("PRECISION=FP32",),
    "bf16": ("PRECISION=BF16",),
    "fp16-no-openmp": ("PRECISION=FP16", "NO_OMP=1"),
    "bf16-cudnn": ("PRECISION=BF16", "USE_CUDNN=1"),
    "fp16-cudnn": ("PRECISION=FP16", "USE_CUDNN=1"),
}

# A file in gpt2/cuda/kernels, its text, and a fault to put there.
FAULTS = {
    "one key too many": ("attention.cuh", "kQueries ? ahead > 0", "kQueries ? ahead > 1"),
    "no decay": ("adamw.cu", "(step + decay * w[i])", "(step + 0 * decay * w[i])"),
    "a slope of GELU": ("gelu.cu", "3.0f * kCubic", "1.0f * kCubic"),
}


@pytest.fixture
def on_gpu(gpt2, buildtool):
    """Runs a command of buildtool in a CUDA profile, with the cards in sight."""
    buildtool.env["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES")
    return lambda command, *rest, **options: buildtool(
        command, "--profile", "linux-cuda", *rest, **options
    )


@pytest.fixture(scope="module")
def seeded_124m(request, tmp_path_factory):
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("124M")
    tool = request.config.rootpath / "gpt2/tools/make_reference.py"
    subprocess.run([sys.executable, tool, "--random", "d12", "--output", folder], check=True)
    return folder


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_smoke_suite_and_the_124m_shape_pass(on_gpu, seeded_124m, variant):
    result = on_gpu("test", *VARIANTS[variant], "--require-gpu", "--json").json
    assert (result["failed"], result["skipped"]) == (0, 0)
    arguments = ("-e", seeded_124m, "--reference", seeded_124m)
    checked = on_gpu("run", "test_gpt2cu", *VARIANTS[variant], "--", *arguments)
    assert "loss of step 10" in checked.stdout


@pytest.mark.parametrize("variant", ["fp32", "bf16"])
def test_compute_sanitizer_is_clean(on_gpu, variant):
    need("compute-sanitizer")
    for tool in ("memcheck", "racecheck", "synccheck", "initcheck"):
        under = f"compute-sanitizer --error-exitcode 9 --tool {tool}"
        flags = (*VARIANTS[variant], "--under", under)
        assert "SUMMARY: 0 " in on_gpu("run", "scenarios_gpt2cu", *flags, "--", "operations").text


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails_the_suite(gpt2, on_gpu, fault):
    name, right, wrong = FAULTS[fault]
    source = gpt2 / "gpt2/cuda/kernels" / name
    assert source.read_text().count(right) == 1
    source.write_text(source.read_text().replace(right, wrong))
    assert on_gpu("test", "--require-gpu", "--json", status=1).json["failed"] > 0


def test_two_runs_give_the_same_bits(on_gpu, tmp_path):
    def losses(name):
        arguments = ("-e", "d12", "-i", "random", "-j", "random", "-x", 5, "-v", 0, "-s", 0)
        on_gpu("run", "train_gpt2cu", "USE_CUDNN=1", "--", *arguments, "--json", tmp_path / name)
        return json.loads((tmp_path / name).read_text())["losses"]

    first = losses("first.json")
    assert len(first) == 5
    assert losses("second.json") == first


def test_running_out_of_memory_names_the_need_and_the_flags(on_gpu):
    arguments = ("-e", "d48", "-i", "random", "-j", "random", "-b", 4096)
    failed = on_gpu("run", "train_gpt2cu", "--", *arguments, status=1)
    for words in ("out of GPU memory", "MiB needed", "Lower -b"):
        assert words in failed.stderr
