"""When a failed test counts as one that could not run for lack of a GPU."""

import os
import subprocess

import pytest

from buildtool.host import system
from buildtool.record import results
from buildtool.testing.verdicts import advice_without_gpu, judge, with_ordered_output
from tests.support.tools import fake_gpus, linux_only, need

NO_DEVICE = "CUDA error: no CUDA-capable device is detected"
NO_DRIVER = "./t: error while loading shared libraries: libcuda.so.1: cannot open shared object"
RUN, FAILED = "[ RUN      ] A.b\n", "[  FAILED  ] A.b\n"


def status(output, env, reason="Failed", cuda=True):
    test = results.TestResult("t", "failed", 0, reason, output)
    return judge([test], ["libcuda"], env, require_gpu=False, cuda=cuda)[0].status


@pytest.mark.parametrize(
    "output",
    [
        f"[Vector addition]\n{NO_DEVICE}\n\n",
        f"./t\n{NO_DRIVER}\nmake: *** [Makefile:3: check] Error 127",
        f"terminate called after throwing\n  what():  {NO_DEVICE}\nAborted (core dumped)",
        "cudaGetDeviceCount returned 35\n-> CUDA driver version is insufficient\nResult = FAIL",
        'CUDA error at info.cu:9 code=100(cudaErrorNoDevice) "cudaGetDevice(&info)"',
        f"{RUN}a.cu:3: Failure\n{NO_DEVICE}\n{FAILED}\n 1 FAILED TEST",
    ],
)
def test_the_missing_gpu_ended_it(buildtool, output):
    assert status(output, buildtool.env) == "skipped"
    assert status(output, buildtool.env, cuda=False) == "failed"
    assert status(output, buildtool.env, reason="Timeout") == "failed"
    assert status(output, buildtool.env, reason="SEGFAULT") == "failed"


@pytest.mark.parametrize(
    "output",
    [
        f"{NO_DEVICE}\nthe sum is 5",
        f"{NO_DEVICE}, falling back to the CPU",
        f"warning: {NO_DEVICE}",
        f"expected '{NO_DEVICE}', got nothing",
        f"FAIL: the CPU's sum\n{NO_DEVICE}",
        f"{NO_DRIVER}\n./other\nmake: *** [Makefile:3: check] Error 1",
        NO_DRIVER.replace("libcuda", "libown"),
        f"{RUN}a.cu:3: Failure\n{NO_DEVICE}\n{FAILED}{RUN}a.cu:9: Failure\n1 != 2\n{FAILED}",
        "",
    ],
)
def test_something_else_ended_it(buildtool, output):
    assert status(output, buildtool.env) == "failed"


@pytest.mark.parametrize(
    ("output", "on_windows"),
    [
        ("(null)\n", "skipped"),
        ("GPUassert: (null) a.cu 9", "skipped"),
        ('CUDA error at a.cu:9 code=801((null)) "cudaMalloc(&p, 4)"', "skipped"),
        ("the name is (null)", "failed"),
        ("(null)\nthe sum is 5", "failed"),
    ],
)
def test_only_on_windows_does_cuda_lack_words(buildtool, monkeypatch, output, on_windows):
    for name, verdict in (("windows", on_windows), ("linux", "failed")):
        monkeypatch.setattr(system, "OS", name)
        assert status(output, buildtool.env) == verdict


@linux_only
@pytest.mark.parametrize("output", [NO_DEVICE, NO_DRIVER])
def test_beside_a_gpu_the_failure_stands(buildtool, tmp_path, output):
    env = buildtool.env | fake_gpus(tmp_path / "bin", buildtool.env, "9.0")
    del env["CUDA_VISIBLE_DEVICES"]
    assert status(output, env) == "failed"


@linux_only
def test_a_banner_that_c_holds_back_does_not_hide_the_last_words(buildtool, tmp_path):
    need("stdbuf")
    code = f'#include <stdio.h>\nint main() {{ puts("banner"); fputs("{NO_DEVICE}\\n", stderr); }}'
    subprocess.run([need("gcc"), "-xc", "-", "-o", tmp_path / "t"], input=code.encode(), check=True)

    def verdict(env):
        output = subprocess.check_output([tmp_path / "t"], env=env, stderr=subprocess.STDOUT)
        return status(os.fsdecode(output), buildtool.env)

    assert verdict(with_ordered_output(buildtool.env, cuda=False)) == "failed"
    assert verdict(with_ordered_output(buildtool.env, cuda=True)) == "skipped"


@linux_only
def test_advice_is_given_only_where_a_missing_gpu_may_be_the_reason(buildtool, tmp_path):
    def advice(status="failed", env=buildtool.env, require_gpu=False, cuda=True):
        tests = [results.TestResult("t", status, 0, "", "the library was not initialized")]
        return advice_without_gpu(tests, env, require_gpu, cuda=cuda)

    with_gpu = buildtool.env | fake_gpus(tmp_path / "bin", buildtool.env, "9.0")
    del with_gpu["CUDA_VISIBLE_DEVICES"]
    assert "cudaFree(0)" in advice()
    others = [advice("skipped"), advice(env=with_gpu), advice(require_gpu=True), advice(cuda=False)]
    assert not any(others)


@linux_only
def test_failures_without_a_gpu_stand_and_get_one_note(tmp_path, buildtool):
    fails = 'COMMAND sh -c "echo the library was not initialized; exit 1"'
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(a NONE)\nenable_testing()\n"
        f"add_test(NAME a {fails})\nadd_test(NAME b {fails})\n"
    )
    result = buildtool("test", "--profile", "linux-cuda", "--compile-only", status=1)
    assert "0 passed, 2 failed" in result.stdout
    assert result.text.count("this machine has no GPU") == 1


@linux_only
def test_a_failing_program_that_uses_no_gpu_gets_no_note_about_one(tmp_path, buildtool):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(a C)\nenable_testing()\n"
        "add_executable(a a.c)\ninstall(TARGETS a)\nadd_test(NAME a COMMAND a)\n"
    )
    build = ("--profile", "linux-cuda", "--compile-only")
    opens = 'return !dlopen("libcuda.so.1", RTLD_NOW) + 1;'
    for body, has_note in (("return 1;", False), (opens, True)):
        (tmp_path / "a.c").write_text(f"#include <dlfcn.h>\nint main(void) {{ {body} }}")
        archive = buildtool("package", *build, "--json").json["archive"]
        for flags in (build, ("--package", archive)):
            said = buildtool("test", *flags, status=1).text
            assert "1 failed" in said
            assert ("this machine has no GPU" in said) == has_note


@linux_only
def test_the_note_about_a_gpu_depends_on_a_programs_libraries_too(tmp_path, buildtool):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(a C)\nenable_testing()\n"
        "add_library(b SHARED b.c)\nadd_executable(a a.c)\ntarget_link_libraries(a b)\n"
        "add_test(NAME a COMMAND a)\n"
    )
    (tmp_path / "a.c").write_text("int b(void);\nint main(void) { return b(); }")
    opens = 'return !dlopen("libcuda.so.1", RTLD_NOW) + 1;'
    for body, has_note in (("return 1;", False), (opens, True)):
        (tmp_path / "b.c").write_text(f"#include <dlfcn.h>\nint b(void) {{ {body} }}")
        said = buildtool("test", "--profile", "linux-cuda", "--compile-only", status=1).text
        assert ("this machine has no GPU" in said) == has_note
