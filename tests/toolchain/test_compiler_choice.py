"""One compiler serves everything, whatever the environment has leaked."""

import shutil

import pytest

from buildtool.host.resources import Resources
from buildtool.toolchain.jobs import choose_jobs
from tests.support.tools import append, first_on_path, linux_only, need, script

pytestmark = linux_only
GIB = 1 << 30


def test_leaked_variables_are_honoured_or_dropped_as_a_whole(hello, machine, plan):
    machine(gxx="g++", gcc="gcc", clangxx="clang++", clang="clang")
    leaked = {"CXX": "clang++", "CC": "gcc", "CFLAGS": "-O1", "CUDAHOSTCXX": "g++", "CPATH": "/x"}
    tools = plan("linux-cpu", {"openmp": False}, **leaked)
    assert (tools["compiler"], tools["cc"].endswith("clang")) == ("clang", True)
    assert set(tools["environment"]["honoured"]) == {"CXX", "CFLAGS", "CPATH"}
    assert set(tools["environment"]["dropped"]) == {"CC", "CUDAHOSTCXX"}

    tools = plan("linux-cpu", {"compiler": "gcc"}, CXX="clang++", CXXFLAGS="-stdlib=libc++")
    assert tools["compiler"] == "gcc"
    assert set(tools["environment"]["dropped"]) == {"CXX", "CXXFLAGS"}


def test_dropped_flags_do_not_reach_the_build_and_honoured_ones_do(hello, buildtool):
    need("clang++")
    append(hello / "hello.cpp", "#ifdef LEAKED\n#error leaked\n#endif")
    buildtool("build", "compiler=gcc", env={"CXX": "clang++", "CXXFLAGS": "-DLEAKED"})
    failed = buildtool("build", "compiler=gcc", env={"CXXFLAGS": "-DLEAKED"}, status=1)
    assert "#error leaked" in failed.stderr


def test_a_library_counts_only_if_this_compiler_links_a_call(hello, buildtool, tmp_path, plan):
    (tmp_path / "cblas.h").write_text(
        "inline float cblas_sdot(int, void*, int, void*, int) { return 0; }"
    )
    (tmp_path / "new").touch()
    (tmp_path / "libopenblas.a").write_bytes(b"!<arch>\n")
    real = f"{need('g++')} -nostdinc -I{tmp_path} -L{tmp_path}"
    script(tmp_path / "bin/g++", f'exec {real} "$@"')
    buildtool.env |= first_on_path(tmp_path / "bin", buildtool.env)
    settings = {"openmp": False}
    assert "openblas" not in plan("linux-openblas", settings)["parts"]
    (tmp_path / "cblas.h").unlink()
    assert plan("linux-openblas", settings)["parts"]["openblas"]["origin"] == "fetch"
    flags = ["--profile", "linux-openblas", "openmp=off", "sdk.source=system"]
    assert "cblas.h" in buildtool("build", *flags, status=3).stderr


def test_no_compiler_means_the_pinned_one_or_a_cure(hello, buildtool, machine, plan):
    script(machine() / "g++", "echo 'cannot execute cc1plus'; exit 1")
    assert plan("linux-cpu")["cxx"] == "pinned"
    assert "apt install g++" in buildtool("build", "sdk.source=system", status=3).stderr
    assert "apt install clang" in buildtool("build", "--profile", "linux-clang", status=3).stderr
    assert "cc1plus" in buildtool("build", env={"CXX": "g++"}, status=3).stderr
    assert "did you mean 'clang'" in buildtool("build", "compiler=clagn", status=2).stderr


def test_flags_that_break_the_compiler_are_blamed(hello, buildtool):
    said = buildtool("build", env={"CXXFLAGS": "--no-such-flag"}, status=3).stderr
    assert "check CXXFLAGS" in said


@pytest.mark.parametrize(
    ("cpus", "memory", "architectures", "expected"),
    [
        (64, 256 * GIB, 0, (64, 1)),
        (64, 2 * GIB, 0, (4, 1)),
        (64, 6 * GIB, 3, (4, 1)),
        (64, 256 * GIB, 3, (21, 3)),
        (8, GIB // 8, 2, (1, 1)),
        (4, None, 1, (4, 1)),
    ],
)
def test_jobs_and_nvcc_threads_fit_the_machine(cpus, memory, architectures, expected):
    assert choose_jobs(Resources(cpus, memory), architectures, None)[:2] == expected


@pytest.mark.parametrize(("kills", "status"), [(1, 0), (9, 1)])
def test_a_killed_compiler_is_explained_and_retried(hello, buildtool, tmp_path, kills, status):
    # gcc starts its real compiler through the wrapper, which dies as under the kernel's hand.
    (deaths := tmp_path / "deaths").touch()
    dies = f'[ "$(wc -l < {deaths})" -lt {kills} ] && echo >> {deaths} && kill -9 $$'
    script(tmp_path / "wrapper", f'{dies}\nexec "$@"')
    append(
        hello / "CMakeLists.txt",
        f"target_compile_options(hello PRIVATE -wrapper {tmp_path}/wrapper)",
    )
    result = buildtool("build", "-j", 4, "compiler=gcc", "ccache=off", status=status)
    assert "lack of memory: retrying with -j 2" in result.stderr
    assert ("even with one job" in result.stderr) == bool(status)


@pytest.mark.parametrize("name", ["a b", "caf\u00e9 \u4e2d", "it's (1) & more"])
def test_awkward_paths_work(hello, buildtool, tmp_path, name):
    moved = shutil.move(hello, tmp_path / name)
    buildtool("test", cwd=moved, env={"BUILDTOOL_CACHE_DIR": tmp_path / f"{name} store"})


@pytest.mark.parametrize("name", ["a;b", 'a"b'])
def test_impossible_paths_are_refused_early(hello, buildtool, tmp_path, name):
    moved = shutil.move(hello, tmp_path / name)
    said = buildtool("build", cwd=moved, status=2).stderr
    assert name in said
    assert "move the project" in said
