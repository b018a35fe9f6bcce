import os
import subprocess

import pytest

from tests.support.files import write_files
from tests.support.tools import append, linux_only, need, script

pytestmark = linux_only


def sources(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_bare_makefile_builds_and_checks_in_a_copy(tally, buildtool):
    before = sources(tally)
    result = buildtool("test", "--json").json
    assert (result["passed"], sorted(result["artifacts"])) == (1, ["libcount.a", "tally"])
    assert sources(tally) == before
    built = os.stat(result["artifacts"]["tally"]).st_mtime_ns
    assert buildtool("run", "tally").lines == ["3 sheep"]
    assert os.stat(result["artifacts"]["tally"]).st_mtime_ns == built
    assert "did you mean 'tally'" in buildtool("build", "taly", status=2).stderr


def test_no_change_leaves_a_stale_object(tally, buildtool):
    subprocess.run([need("make"), "COUNT=9"], cwd=tally, check=True, capture_output=True)
    assert buildtool("run", "tally").lines == ["3 sheep"]
    assert buildtool("run", "tally", "-D", "COUNT=4").lines == ["4 sheep"]
    assert buildtool("run", "tally", env={"CPPFLAGS": "-DEXTRA"}).lines == ["3 sheep", "extra"]
    assert buildtool("run", "tally", env={"MAKEFLAGS": "COUNT=8"}).lines == ["3 sheep"]
    (tally / "count.c").write_text("int count(void) { return 5; }")
    os.utime(tally / "count.c", (1e9, 1e9))
    assert buildtool("run", "tally").lines == ["5 sheep"]
    (tally / "count.c").unlink()
    (tally / "count.o").unlink()
    buildtool("build", status=1)


def test_flags_add_to_the_makefiles_own(tally, buildtool):
    assert buildtool("run", "tally", "-D", "CPPFLAGS=-DEXTRA").lines == ["3 sheep", "extra"]


@pytest.mark.parametrize(
    ("setting", "line"),
    [
        ("compiler=clang", "clang"),
        ("build-type=debug", "unoptimised"),
        ("sanitize=address", "sanitized"),
    ],
)
def test_settings_reach_a_makefile_that_sets_cc_and_cflags(tally, buildtool, setting, line):
    if line == "clang":
        need("clang++")
    assert buildtool("run", "tally", setting).lines == ["3 sheep", line]


def test_a_cross_build_runs_its_smoke_command_in_the_emulator(tally, buildtool):
    need("aarch64-linux-gnu-g++"), need("qemu-aarch64")
    (tally / "buildtool.toml").write_text("tests.starts.command = 'tally'")
    result = buildtool("test", "--profile", "cross-aarch64", "--json").json
    with open(result["artifacts"]["tally"], "rb") as program:
        assert (result["passed"], program.read(19)[18]) == (1, 183)


def test_the_manifest_gives_targets_variables_and_smoke_commands(tally, buildtool):
    manifest = """
        make.targets = ["libcount.a", "extra"]
        options.loud.default = false
        defines = { LOUD = "{loud}", NOTE = "$(HOME) #1" }
        tests.loud.command = ["sh", "-c", "./tally | grep loud"]
        tests.note.command = ["grep", "-Fx", "$(HOME) #1", "note"]
        tests.text.command = ["test", "]=];${A}\\"", "=", "]=];${A}\\""]
        tests.check.make = "check"
        tests.elsewhere.command = "sh -c 'exit 77'"
    """
    write_files(tally, {"buildtool.toml": manifest})
    append(tally / "Makefile", "extra: tally\n\techo '$(NOTE)' > note")
    quiet = buildtool("test", "--json", status=1).json
    assert (quiet["passed"], quiet["failed"], quiet["skipped"]) == (3, 1, 1)
    assert buildtool("test", "loud=on", "--json").json["passed"] == 4


def test_a_makefile_without_tests_does_not_pass(tally, buildtool):
    (tally / "Makefile").write_text("all:\n\ttrue\n")
    assert "no test ran" in buildtool("test", status=3).stderr


def test_an_error_names_the_source_and_not_its_copy(tally, buildtool):
    (tally / "Makefile").write_text('all:\n\t$(CC) -c "$(CURDIR)/count.c"\n')
    env = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": tally}
    said = buildtool("build", "ccache=false", env=env, status=1).stderr
    assert f"{tally}/count.c:1:" in said
    assert "::error file=count.c,line=1," in said


def test_what_buildtool_leaves_among_the_builds_is_no_source(tally, buildtool):
    program = buildtool("build", "--json").json["artifacts"]["tally"]
    built = os.stat(program).st_mtime_ns
    script(tally / "build/own/tool.sh", "true")
    write_files(tally, {"build/packages/tally/libcount.o": ""})
    buildtool("build", "build-type=debug")
    buildtool("build")
    assert os.stat(program).st_mtime_ns == built
    copied = (tally / "build/linux-cpu/src/build").iterdir()
    assert [path.name for path in copied] == ["own"]
