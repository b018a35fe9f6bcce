"""What the user sees of a failure, and `doctor`."""

import json

from tests.support.tools import append, first_on_path, linux_only, need, script

pytestmark = linux_only


def statuses(result):
    return {check["name"]: check["status"] for check in result.json["checks"]}


def test_the_error_then_cause_and_cure_then_the_log(hello, buildtool):
    (hello / "hello.cpp").write_text("#include <curand.h>\n")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": hello.parent}
    result = buildtool("build", "--json", env=env, status=1)
    order = ["curand.h: No such", "error: building failed: the project needs curand", "--profile"]
    places = [result.stderr.index(text) for text in (*order, "full log: build/linux-cpu/")]
    assert places == sorted(places)
    assert result.json["error"]["rule"] == "part-needs-cuda"
    (annotation,) = (line for line in result.stderr.splitlines() if line.startswith("::"))
    assert annotation.startswith("::error file=hello/hello.cpp,line=1,col=10,title=building")

    (hello / "hello.cpp").write_text('int main() { return "No space left on device" + width; }')
    error = buildtool("build", "--json", status=1).json["error"]
    assert (error["rule"], error["cure"]) == (None, "")
    assert "was not declared" in "".join(error["excerpt"])


def test_doctor_builds_and_runs_a_sample(hello, buildtool):
    found = statuses(buildtool("doctor", "--json"))
    assert [found[name] for name in ("compiler", "build", "run program", "run openmp")] == [
        "ok"
    ] * 4
    assert found["gpu"] == "skipped"


def test_doctor_finds_a_compiler_that_only_seems_to_work(hello, buildtool, tmp_path):
    body = 'case "$*" in *sample/program.cpp*) echo "as: error: broken"; exit 1;; esac'
    script(tmp_path / "bin/g++", f'{body}\nexec {need("g++")} "$@"')
    env = first_on_path(tmp_path / "bin", buildtool.env)
    result = buildtool("doctor", "--json", env=env, status=3)
    assert statuses(result)["build"] == "failed" and "as: error: broken" in result.stderr


def test_doctor_prints_each_cure(hello, buildtool, tmp_path):
    script(tmp_path / "bin/nvidia-smi", "echo 'Failed to initialize NVML: version mismatch'")
    (hello / "buildtool.toml").write_text("project.system = 'make'")
    env = first_on_path(tmp_path / "bin", buildtool.env) | {"CUDA_VISIBLE_DEVICES": None}
    said = buildtool("doctor", "--profile", "linux-cuda", "compiler=g+-", env=env, status=2).stdout
    failed = [line.split()[1] for line in said.splitlines() if line.startswith("failed")]
    assert (failed, said.count("cure:")) == (["project", "gpu", "toolchain"], 3)


def test_doctor_reports_even_on_a_broken_manifest(hello, buildtool):
    (hello / "buildtool.toml").write_text("[setings]")
    assert statuses(buildtool("doctor", "--json", status=2)) == {"settings": "failed"}


def test_a_bug_report_has_the_last_error_and_no_secret(hello, buildtool):
    append(hello / "CMakeLists.txt", 'message(FATAL_ERROR "refused $ENV{CI_TOKEN} ${API_KEY}")')
    env = {
        "CI_TOKEN": "swordfish-1",
        "BUILDTOOL_GIT_TOKEN": "git.example.com=swordfish-2",
        "PIP_INDEX_URL": "https://me:swordfish-3@example.com/simple",
        "CONAN_PASSWORD": "swordfish-4",
    }
    built = buildtool("build", "-v", "-D", "API_KEY=swordfish-5", env=env, status=1)
    report = buildtool("doctor", "--json", env=env)
    assert report.json["environment"]["PIP_INDEX_URL"] == "https://***@example.com/simple"
    log = (hello / "build/linux-cpu/buildtool.log").read_text()
    assert "refused *** ***" in json.dumps(report.json["last_step"])
    assert "swordfish" not in built.text + report.text + log
