import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.actions import Runner
from tests.support.cli import ROOT
from tests.support.tools import append, linux_only, need, script

pytestmark = linux_only

MATRIX = """
[matrix.ci]
build-type = ["release", "debug"]
include = [{ profile = ["windows-cpu", "macos-cpu"] }, { profile = "linux-cuda" }]
github.install = "git+https://example.com/buildtool@1"
github.setup = [{ when.build-type = "debug", run = "echo '${{ secrets.X }}: #1' > note" }]
"""


def lint(path):
    need("shellcheck")
    done = subprocess.run([need("actionlint"), path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_this_projects_workflow_is_the_generated_one_and_passes_actionlint(buildtool):
    buildtool("ci", "--check", "-C", ROOT, env={"NO_OMP": 1, "BUILDTOOL_PROFILE": "linux-clang"})
    lint(ROOT / ".github/workflows/ci.yml")


def test_a_workflow_has_the_matrixs_cells_and_least_permissions(sums, buildtool, tmp_path):
    (tmp_path / ".git").mkdir()
    append(sums / "buildtool.toml", MATRIX)
    buildtool("ci", "--check", status=1)
    path = Path(buildtool("ci", "--json").json["path"])
    assert path == tmp_path / ".github/workflows/ci.yml"
    lint(path)
    workflow = yaml.safe_load(path.read_text())
    jobs = workflow["jobs"]
    listed = [cell["name"] for cell in buildtool("matrix", "--list", "--json").json["cells"]]
    assert [row["cell"] for row in jobs["build"]["strategy"]["matrix"]["include"]] == listed
    assert jobs["gpu"]["strategy"]["matrix"]["include"] == [
        {"cell": "linux-cuda", "suite": "smoke"}
    ]
    assert workflow["permissions"] == {"contents": "read"}
    assert workflow["defaults"]["run"]["working-directory"] == "sums"
    assert "hashFiles('sums/buildtool.lock'" in path.read_text()
    assert "${{ secrets" not in path.read_text()

    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    buildtool("ci", "--check")
    append(sums / "buildtool.toml", "openmp = [true, false]")
    assert "out of date" in buildtool("ci", "--check", status=1).stdout


def test_a_workflow_of_someone_else_is_kept(sums, buildtool):
    append(sums / "buildtool.toml", MATRIX)
    path = sums / ".github/workflows/ci.yml"
    path.parent.mkdir(parents=True)
    path.write_text("name: mine\n")
    assert "was not written by" in buildtool("ci", status=2).stderr
    assert path.read_text() == "name: mine\n"


@pytest.mark.parametrize("line", ["", 'github.install = "buildtool"'])
def test_ci_never_installs_a_strangers_package(sums, buildtool, line):
    append(sums / "buildtool.toml", f"[matrix.ci]\n{line}")
    assert "git" in buildtool("ci", status=2).stderr


@pytest.mark.parametrize("fault", ["rounding", "sign"])
def test_the_linux_steps_run_as_written(sums, buildtool, tmp_path, fault):
    table = MATRIX.replace('build-type = ["release", "debug"]', f'fault = ["none", "{fault}"]')
    table = re.sub("include.*", "", table).replace('build-type = "debug"', 'fault = "none"')
    append(sums / "buildtool.toml", table)
    buildtool("ci")
    script(tmp_path / "bin/buildtool", f'exec "{sys.executable}" -m buildtool "$@"')
    runner = Runner(
        tmp_path, sums, buildtool.env | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    )
    if fault == "sign":
        with pytest.raises(subprocess.CalledProcessError, match="buildtool compare"):
            runner.workflow(skip="Install buildtool")
    else:
        runner.workflow(skip="Install buildtool")
    assert (sums / "note").read_text() == "${{ secrets.X }}: #1\n"
