"""Each log is a real tool's output, with neutral paths, and is named after its rule."""

from pathlib import Path

import pytest

from buildtool.diagnose.excerpt import excerpt, place_of
from buildtool.diagnose.rules import diagnose, rules
from tests.support.cli import ROOT

LOGS = Path(__file__).with_name("logs")
NAMES = sorted(path.stem for path in LOGS.glob("*.log"))
ALL_ON = {"cuda": "true", "blas": "openblas", "openmp": "true", "parts": "cublas"}


def log(name):
    return (LOGS / f"{name}.log").read_text("utf-8")


def verdict(name, output=None):
    when = rules().get(name.partition(".")[0], {}).get("when", {})
    return diagnose(excerpt(output or log(name)), ALL_ON | when)


def test_every_rule_has_a_log_and_a_place_in_the_manual():
    assert {name.partition(".")[0] for name in NAMES} == {*rules(), "unknown"}
    manual = (ROOT / "docs/diagnosis.md").read_text("utf-8")
    assert [name for name in rules() if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("name", NAMES)
def test_a_log_gets_its_own_rule_or_none(name):
    found = verdict(name)
    assert (found.rule if found else "unknown") == name.partition(".")[0]
    coloured = "".join(f"\x1b[01m\x1b[K{line}\x1b[m\r\n" for line in log(name).splitlines())
    assert verdict(name, coloured) == found


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("part-missing", "--set parts=cublas,curand"),
        ("part-missing.header", "--set parts=cublas,cusolver"),
        ("part-missing.nccl", "--set nccl=true"),
        ("part-missing.clang", "--set cudnn=true"),
        ("static-library", "wants cublas as a static library"),
        ("static-library.nccl", "wants nccl as a static library"),
        ("architecture-too-old", "--set cuda.arch=80"),
        ("git-needs-token", "BUILDTOOL_GIT_TOKEN=git.example.com:37143=TOKEN"),
        ("warning-as-error.clang", "-Wno-error=unused-variable"),
    ],
)
def test_the_cure_fits_the_case(name, said):
    assert said in " ".join(verdict(name))


def test_a_setting_that_is_on_is_never_blamed_for_being_off():
    assert diagnose(excerpt(log("cuda-is-off")), ALL_ON) is None


@pytest.mark.parametrize(
    ("name", "shown", "hidden", "place"),
    [
        ("unknown.gcc", "In file included from", "ninja: build stopped", ("../../shape.h", 2, 10)),
        ("unknown.nvcc", '"width" is undefined', "FAILED", ("main.cu", 2, 0)),
        ("unknown.cmake", "Choose a colour", "Could NOT find BLAS", ("CMakeLists.txt", 5, 0)),
        ("unknown.command", "the table is odd", "ninja: build stopped", None),
        ("blas-is-off", "Could NOT find BLAS", "incomplete", ("CMakeLists.txt", 4, 0)),
    ],
)
def test_the_first_error_and_its_place(name, shown, hidden, place):
    lines = excerpt(log(name))
    assert shown in "\n".join(lines) and hidden not in "\n".join(lines)
    assert place_of(lines) == place


def test_an_error_is_found_in_a_flood_and_shown_briefly():
    noise = "a.c:1:1: warning: error-prone code\n" * 20_000 + "x: " * 500_000 + "\n"
    lines = excerpt(noise + log("mpi-missing") + noise)
    assert "mpi.h" in lines[0] and len(lines) <= 40
