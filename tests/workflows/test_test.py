import json
from pathlib import Path
from xml.etree import ElementTree

from tests.support.tools import append, fake_gpus, linux_only, posix_only, script


def test_a_pass_is_recorded_with_its_numbers(sums, buildtool):
    result = buildtool("test", "--json", "--junit", "out/junit.xml").json
    assert (result["passed"], result["failed"], result["skipped"]) == (2, 0, 0)
    tests = json.loads(Path(result["results"]).read_text())["tests"]
    assert float(tests[0]["numbers"][0]["value"]) == 0.1 + 0.2 + 0.3
    assert ElementTree.parse(sums / "out/junit.xml").getroot().get("tests") == "2"


def test_a_failure_exits_1(sums, buildtool):
    assert buildtool("test", "fault=crash", "--json", status=1).json["failed"] == 2


def test_a_run_of_nothing_exits_3(sums, buildtool):
    skipped = buildtool("test", "fault=skip", "--json", status=3).json
    assert (skipped["passed"], skipped["skipped"]) == (0, 2)
    assert "no test ran" in buildtool("test", "fault=skip", "--", "-R", "absent", status=3).stderr


def test_arguments_reach_ctest(sums, buildtool):
    assert buildtool("test", "--json", "--", "-R", "driver").json["passed"] == 1


def test_a_failed_build_leaves_no_old_verdict(sums, buildtool):
    results = Path(buildtool("test", "--json").json["results"])
    append(sums / "adder.cpp", "#error planted")
    buildtool("test", status=1)
    assert not results.exists()


@posix_only
def test_a_test_that_hangs_or_is_absent_fails(hello, buildtool):
    append(hello / "CMakeLists.txt", "add_test(hangs sleep 600)\nadd_test(absent no-such-program)")
    result = buildtool("test", "--timeout", 1, "--json", status=1).json
    assert (result["passed"], result["failed"], result["skipped"]) == (1, 2, 0)


def test_wrong_usage_is_refused_before_building(hello, buildtool):
    assert "did you mean 'smoke'" in buildtool("test", "--suite", "smok", status=2).stderr
    buildtool("test", "--timeout", "nan", status=2)
    assert "no GPU" in buildtool("test", "--require-gpu", status=3).stderr
    assert not list(hello.glob("build/*-cpu"))


@linux_only
def test_cudas_words_for_no_device_are_a_skip_only_without_a_gpu(hello, buildtool, tmp_path):
    script(hello / "gpu.sh", "echo 'CUDA driver version is insufficient for CUDA runtime'; exit 1")
    append(hello / "CMakeLists.txt", "add_test(gpu ${PROJECT_SOURCE_DIR}/gpu.sh)")
    assert "needs a GPU, and there is none" in buildtool("test").stdout
    a_gpu = fake_gpus(tmp_path / "bin", buildtool.env, "9.0")
    assert buildtool("test", "--profile", "linux-cpu", "--json", env=a_gpu, status=1).json["failed"]
