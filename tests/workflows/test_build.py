import json
import shutil
import signal

import pytest

from tests.support.files import write_files
from tests.support.tools import (
    append,
    first_on_path,
    is_running,
    linux_only,
    need,
    script,
    wait_until,
)

SLOW_STEP = """
add_custom_target(slow ALL COMMAND sh "${PROJECT_SOURCE_DIR}/slow.sh" "${PROJECT_SOURCE_DIR}")
"""


@pytest.fixture
def slow_step(hello):
    """A build step that writes its process id, then waits until the file `go` exists."""
    append(hello / "CMakeLists.txt", SLOW_STEP)
    script(hello / "slow.sh", 'echo $$ >> "$1/pids"\nwhile [ ! -e "$1/go" ]; do sleep 0.05; done')
    return lambda: (hello / "pids").read_text().split() if (hello / "pids").exists() else []


def test_json_names_the_build_and_its_artifacts(hello, buildtool):
    result = buildtool("build", "--json").json
    assert result["profile"].endswith("-cpu")
    assert result["downloaded_bytes"] == 0
    assert (hello / "build" / result["profile"]).samefile(result["build_dir"])
    assert list(result["artifacts"]) == ["hello"]


def test_an_unchanged_build_neither_configures_nor_plans(hello, buildtool):
    assert "configuring" in buildtool("build").stderr
    again = buildtool("build", env={"PYTHONPROFILEIMPORTTIME": 1})
    assert "configuring" not in again.stderr
    imported = {line.rpartition("|")[2].strip() for line in again.stderr.splitlines()}
    assert "buildtool.workflows.build" in imported
    assert not imported & {"buildtool.toolchain.plan", "conan", "rich.console", "ssl"}


@linux_only
@pytest.mark.parametrize(
    ("flags", "folder", "lines"),
    [
        ([], "linux-cpu", ["hello", "openmp"]),
        (["--set", "build-type=Debug"], "linux-cpu-debug", ["hello", "openmp", "debug"]),
        (["openmp=off"], "linux-cpu-no-openmp", ["hello"]),
        (["generator=make"], "linux-cpu-make", ["hello", "openmp"]),
        (["generator=ninja-multi"], "linux-cpu-ninja-multi", ["hello", "openmp"]),
        (["--profile", "linux-clang"], "linux-clang", ["hello", "openmp", "clang"]),
    ],
)
def test_settings_reach_the_program(hello, buildtool, flags, folder, lines):
    if "clang" in lines:
        need("clang++")
    assert buildtool("run", "hello", *flags).lines == lines
    assert (hello / "build" / folder / "build-info.json").is_file()


@linux_only
def test_a_sanitizer_fails_a_test_that_would_pass(hello, buildtool):
    (hello / "hello.cpp").write_text(
        "int main(int n, char**) { volatile int big = 2147483647; big = big + n; }\n"
    )
    buildtool("test")
    assert "signed integer overflow" in buildtool("test", "sanitize=undefined", status=1).text


def test_a_define_is_plain_text_and_holds_for_one_command(hello, buildtool):
    text = "a b $(x) ${y} 'q' \u00e9"
    assert buildtool("run", "hello", "-D", f"GREETING={text}").lines[0] == text
    without = buildtool("run", "hello")
    assert without.lines[0] == "hello"
    assert "configuring without -D GREETING, which the last command had" in without.stderr


def test_only_the_users_own_unused_define_is_reported(hello, buildtool):
    (hello / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.24)\nproject(a CXX)\n")
    said = buildtool("build", "-D", "MISSPELT=1").stderr
    assert "MISSPELT" in said and "CMAKE_EXPORT_COMPILE_COMMANDS" not in said


def test_a_compile_error_reaches_the_user_with_the_log(hello, buildtool):
    append(hello / "hello.cpp", "#error planted")
    result = buildtool("build", "--json", status=1)
    assert "planted" in result.stderr
    assert str(hello / "hello.cpp") in result.stderr
    assert result.json["error"]["exit_code"] == 1
    with open(result.json["error"]["log"], encoding="utf-8") as log:
        assert "planted" in log.read()


def test_a_wrong_target_gets_a_suggestion_and_a_new_one_is_found(hello, buildtool):
    assert "did you mean 'hello'" in buildtool("build", "helo", status=2).stderr
    append(
        hello / "CMakeLists.txt",
        "add_executable(later hello.cpp)\ninclude_directories(${PROJECT_BINARY_DIR})",
    )
    assert list(buildtool("build", "later", "--json").json["artifacts"]) == ["later"]
    assert buildtool("build", "--list").lines == ["hello", "later"]


def test_a_moved_checkout_builds_afresh(hello, buildtool, tmp_path):
    buildtool("build")
    moved = shutil.move(hello, tmp_path / "a new place")
    assert buildtool("run", "hello", cwd=moved).lines[0] == "hello"


@pytest.mark.parametrize("settings", [(), ("--set", "copy=true")])
def test_a_fresh_start_keeps_every_result_in_the_build_folder(hello, buildtool, settings):
    def build(number):
        return buildtool("build", *settings, env={**buildtool.env, "CXXFLAGS": f"-DRUN={number}"})

    build(0)
    (folder,) = (path.parent for path in hello.glob("build/*/build-info.json"))
    for number, text in enumerate(["first", "second", "second", "third"], 1):
        (folder / "runs").mkdir()
        (folder / "runs/loss.csv").write_text(text)
        assert "moved greeting.h and 1 more to " in build(number).stderr
    kept = folder / "earlier-output"
    assert {path.name for path in kept.iterdir()} == {"greeting.h", "runs"}
    assert {path.name: path.read_text() for path in (kept / "runs").iterdir()} == {
        "loss.csv": "third",
        "loss.csv.old": "first",
        "loss.csv.old.2": "second",
    }
    (folder / "runs").write_text("now a file")
    build(5)
    assert (kept / "runs").read_text() == "now a file"
    assert (kept / "runs.old/loss.csv").read_text() == "third"


@pytest.mark.parametrize("generator", ["ninja", pytest.param("make", marks=linux_only)])
def test_a_fresh_start_keeps_files_that_are_only_named_like_cmake_s(hello, buildtool, generator):
    buildtool("build", "--set", f"generator={generator}")
    (folder,) = (path.parent for path in hello.glob("build/*/build-info.json"))
    names = {"1ubq.pdb", "Makefile", "my.cmake", "my.ninja"}
    write_files(folder / "runs", dict.fromkeys(names, "mine"))
    env = {**buildtool.env, "CXXFLAGS": "-DOTHER"}
    buildtool("build", "--set", f"generator={generator}", env=env)
    kept = {path.name for path in (folder / "earlier-output").rglob("*") if path.is_file()}
    assert kept == {*names, "greeting.h"}


def test_buildtool_s_own_warning_is_shown_when_cmake_then_fails(hello, buildtool):
    append(
        hello / "CMakeLists.txt",
        'message(STATUS "buildtool warning: choose a CUDA profile")\n'
        "target_link_libraries(hello PRIVATE absent::target)",
    )
    assert "warning: choose a CUDA profile" in buildtool("build", status=1).stderr


@linux_only
def test_a_build_whose_compiler_has_gone_reconfigures(hello, buildtool, tmp_path):
    script(tmp_path / "gone" / "g++", f'exec {need("g++")} "$@"')
    env = first_on_path(tmp_path / "gone", buildtool.env)
    buildtool("build", env=env)
    shutil.rmtree(tmp_path / "gone")
    assert "configuring" in buildtool("build", env=env).stderr
    info = json.loads((hello / "build/linux-cpu/build-info.json").read_text())
    assert "gone" not in info["toolchain"]["cxx"]


@pytest.mark.parametrize("content", ["", "{}", '{"version": 99}', '{"version": 1, "request"'])
def test_a_damaged_stamp_costs_only_a_configure(hello, buildtool, content):
    buildtool("build")
    next(hello.glob("build/*/.buildtool/stamp.json")).write_text(content)
    assert "configuring" in buildtool("build").stderr


@linux_only
@pytest.mark.parametrize("number", ["SIGINT", "SIGTERM"])
def test_an_interrupt_stops_the_children_and_leaves_a_usable_build(
    hello, buildtool, slow_step, number
):
    running = buildtool.start("build")
    wait_until(slow_step)
    running.send_signal(getattr(signal, number))
    output = running.communicate(timeout=60)[0]
    assert running.returncode == 130
    assert "Traceback" not in output
    wait_until(lambda: not is_running(slow_step()[0]), 10)
    (hello / "go").touch()
    buildtool("test")


@linux_only
def test_two_builds_in_one_folder_take_turns(hello, buildtool, slow_step):
    first = buildtool.start("build")
    wait_until(slow_step)
    second = buildtool.start("build")
    assert any("waiting for another buildtool" in line for line in second.stdout)
    assert len(slow_step()) == 1
    (hello / "go").touch()
    for running in (first, second):
        running.communicate(timeout=120)
    assert (first.returncode, second.returncode, len(slow_step())) == (0, 0, 2)


def test_clean_removes_only_what_buildtool_made(hello, buildtool):
    buildtool("build", "--configure-only")
    buildtool("build", "--configure-only", "openmp=off")
    (hello / "build/mine").mkdir()
    (hello / "build/mine/notes").write_text("keep")
    assert len(buildtool("clean", "openmp=off", "--json").json["removed"]) == 1
    assert len(buildtool("clean", "--all", "--json").json["removed"]) == 1
    assert (hello / "build/mine/notes").read_text() == "keep"


def test_a_folder_of_someone_else_is_never_taken_over(hello, buildtool):
    folder = hello / "build" / buildtool("show", "--json").json["profile"]
    folder.mkdir(parents=True)
    (folder / "notes").write_text("keep")
    assert "did not put there" in buildtool("build", status=2).stderr
    assert (folder / "notes").read_text() == "keep"
