import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import buildtool as api
from buildtool.errors import UsageError
from buildtool.report.github import as_first_released
from tests.support.actions import Runner, rows_of
from tests.support.cli import ROOT
from tests.support.tools import append, first_on_path, linux_only, need, script

INSTALL = "Install buildtool"
RELEASED = Path(__file__).with_name("released")
MATRIX = """
[matrix.ci]
build-type = ["release", "debug"]
include = [{ profile = ["windows-cpu", "macos-cpu"] }, { profile = "linux-cuda" }]
github.install = "git+https://example.com/buildtool@1"
github.setup = [{ when.build-type = "debug", run = "echo '${{ secrets.X }}: #1' > note" }]
"""
AWKWARD = "echo '${{ secrets.X }}: #1 \U0001f600' >> note\necho \"shard $SHARD\" >> note"
JOBS = f"""
github.jobs.null = {{ shards = 2, run = {json.dumps(AWKWARD, ensure_ascii=False)} }}
github.jobs.others = {{ os = ["Windows", "macos"], timeout-minutes = 30, run = "true" }}
github.jobs.weekly = {{ schedule = " 5,35 0-6/2 * jan-jun 0", free-disk = true, run = "true" }}
github.jobs.check = {{ container = "debian:12", privileged = true }}
github.checks = ["echo checked"]
"""


def lint(path):
    need("shellcheck")
    done = subprocess.run([need("actionlint"), path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_this_projects_workflow_is_the_generated_one(buildtool):
    buildtool("ci", "--check", "-C", ROOT, env={"NO_OMP": 1, "BUILDTOOL_PROFILE": "linux-clang"})


def test_this_projects_workflow_passes_actionlint():
    lint(ROOT / ".github/workflows/ci.yml")


def test_a_comparison_that_would_find_no_number_gets_a_warning(sums, buildtool):
    append(sums / "buildtool.toml", MATRIX)
    assert "github.compare" not in buildtool("ci").stderr
    source = sums / "sums.cpp"
    source.write_text(source.read_text().replace("buildtool-number", "sum"))
    assert "add github.compare = false to [matrix.ci]" in buildtool("ci").stderr
    append(sums / "buildtool.toml", "github.compare = false")
    assert "github.compare" not in buildtool("ci").stderr
    assert "compare" not in yaml.safe_load((sums / ".github/workflows/ci.yml").read_text())["jobs"]


def test_a_workflow_that_could_pass_with_no_test_run_gets_a_warning(sums, buildtool):
    manifest, warning = sums / "buildtool.toml", "the workflow runs no test until"
    before = manifest.read_text()
    cure = 'github.jobs.test.run = "buildtool test"'
    for lines, warns in (
        ('profile = ["linux-cuda"]', True),
        ('profile = ["linux-cuda"]\ncompile-only = false', True),
        ('profile = ["linux-cuda"]\nsuite = "none"', False),
        ('profile = ["linux-cuda", "linux-cpu"]', False),
        (f'profile = ["linux-cuda"]\n{cure}', False),
    ):
        manifest.write_text(f'{before}\n[matrix.ci]\ngithub.install = "."\n{lines}\n')
        said = buildtool("ci").stderr
        assert (warning in said, cure in said) == (warns, warns)
    jobs = yaml.safe_load((sums / ".github/workflows/ci.yml").read_text())["jobs"]
    assert "buildtool test" in jobs["test"]["steps"][-1]["run"]


def test_a_workflow_has_the_matrixs_cells_and_least_permissions(sums, buildtool, tmp_path):
    (tmp_path / ".git").mkdir()
    append(sums / "buildtool.toml", MATRIX)
    buildtool("ci", "--check", status=1)
    path = Path(buildtool("ci", "--json").json["path"])
    assert path == tmp_path / ".github/workflows/ci.yml"
    workflow = yaml.safe_load(path.read_text())
    jobs = workflow["jobs"]
    on_linux = buildtool("matrix", "--list", "--json", env={"BUILDTOOL_PROFILE": "linux-cpu"})
    listed = [cell["name"] for cell in on_linux.json["cells"]]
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
    lint(path)


def test_a_cell_that_its_runner_cannot_run_is_only_compiled(sums, buildtool):
    append(sums / "buildtool.toml", MATRIX.replace('"linux-cuda"', '"cross-macos"'))
    jobs = yaml.safe_load(Path(buildtool("ci", "--json").json["path"]).read_text())["jobs"]
    row = {"cell": "cross-macos", "runner": "ubuntu-24.04", "compile-only": "true"}
    assert row in rows_of(jobs["build"])
    assert "macos-cpu.json" in str(jobs["compare"])
    assert "cross-macos" not in str(jobs["compare"])


def test_a_hosted_mac_only_compiles_for_the_other_processor(sums, buildtool):
    axes = 'profile = "macos-cpu"\ncross = ["macos-aarch64", "macos-x86_64"]'
    append(sums / "buildtool.toml", f'[matrix.ci]\n{axes}\ngithub.install = "./tool"')
    jobs = yaml.safe_load(Path(buildtool("ci", "--json").json["path"]).read_text())["jobs"]
    assert [row.get("compile-only") for row in rows_of(jobs["build"])] == [None, "true"]


def test_a_workflow_with_new_keys_is_never_taken_for_a_released_one(sums, buildtool):
    append(sums / "buildtool.toml", MATRIX + "\ngithub.jobs.more.run = 'true'")
    path = Path(buildtool("ci", "--json").json["path"])
    path.write_text(as_first_released(path.read_text("utf-8")), "utf-8")
    buildtool("ci", "--check", status=1)


def test_a_workflow_of_someone_else_is_kept(sums, buildtool):
    append(sums / "buildtool.toml", MATRIX)
    path = sums / ".github/workflows/ci.yml"
    path.parent.mkdir(parents=True)
    path.write_text("name: mine\n")
    assert "was not written by" in buildtool("ci", status=2).stderr
    assert path.read_text() == "name: mine\n"


def test_only_a_workflow_that_was_edited_by_hand_is_saved(sums, buildtool):
    append(sums / "buildtool.toml", MATRIX)
    path = Path(buildtool("ci", "--json").json["path"])
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    append(sums / "buildtool.toml", "openmp = [true, false]")
    assert "warning" not in buildtool("ci").stderr
    assert list(path.parent.iterdir()) == [path]
    for kept in ("ci.yml.old", "ci.yml.old.2"):
        append(path, f"# mine, for {kept}")
        edited = path.read_bytes()
        assert f"was edited by hand, and is kept as {kept}:" in buildtool("ci").stderr
        assert path.with_name(kept).read_bytes() == edited
    buildtool("ci", "--check")


def test_the_manuals_placeholder_gets_a_warning(sums, buildtool):
    append(sums / "buildtool.toml", MATRIX.replace("example.com", "HOST").replace("@1", "@COMMIT"))
    assert "the example's HOST and COMMIT" in buildtool("ci").stderr
    assert "the example's HOST and COMMIT" in buildtool("ci", "--check").stderr


@pytest.mark.parametrize("line", ["", 'github.install = "buildtool"'])
def test_ci_never_installs_a_strangers_package(sums, buildtool, line):
    append(sums / "buildtool.toml", f"[matrix.ci]\n{line}")
    assert "git" in buildtool("ci", status=2).stderr


def test_a_job_gets_the_system_and_rights_that_it_names(sums, buildtool):
    append(sums / "buildtool.toml", MATRIX + JOBS)
    path = Path(buildtool("ci", "--json").json["path"])
    workflow = yaml.safe_load(path.read_text("utf-8"))
    check, others, weekly = (workflow["jobs"][name] for name in ("check", "others", "weekly"))
    assert check["container"]["image"] == "debian:12"
    assert "--privileged" in check["container"]["options"]
    assert "setup-python" not in str(check)
    assert check["steps"][-1] == {"run": "echo checked"}
    assert rows_of(others) == [{"runner": "windows-2022"}, {"runner": "macos-15"}]
    assert (others["timeout-minutes"], "if" in others) == (30, False)
    # To YAML 1.1, the key `on` is a truth value.
    assert workflow[True]["schedule"] == [{"cron": "5,35 0-6/2 * JAN-JUN 0"}]
    assert "github.event.schedule == '5,35 0-6/2 * JAN-JUN 0'" in weekly["if"]
    assert "github.event.schedule" in workflow["concurrency"]["group"]
    assert weekly["steps"][0]["if"] == "runner.environment == 'github-hosted'"
    lint(path)


@pytest.mark.parametrize(
    ("job", "said"),
    [
        ("a = {}", "a.run: missing"),
        ("a.run = [' ']", "a.run: has an empty command"),
        ("a = { run = 'x', contianer = 'y' }", "did you mean 'container'"),
        ("a = { run = 'x', os = 'widnows' }", "did you mean 'windows'"),
        ("a = { run = 'x', os = [] }", "a.os: names no system"),
        ("a = { run = 'x', os = 'macos', container = 'debian:12' }", "runs only on Linux"),
        ("a = { run = 'x', os = 'macos', free-disk = true }", "works only on Linux"),
        ("a = { run = 'x', container = 'debian:12 --rm' }", "not the name of an image"),
        ("a = { run = 'x', privileged = true }", "needs a container"),
        ("a = { run = 'x', schedule = '@weekly' }", "does not have five fields"),
        ("a = { run = 'x', schedule = '0 24 * * *' }", "the hour '24' is not within 0-23"),
        ("a = { run = 'x', schedule = '0 0 * * 5-1' }", "the weekday '5-1'"),
        ("a = { run = 'x', schedule = '* * * * *' }", "at most once in 5 minutes"),
        ("a = { run = 'x', schedule = '0/20,22 * * * *' }", "at most once in 5 minutes"),
        ("a = { run = 'x', shards = 0 }", "from 1 to 256"),
        ("a = { run = 'x', timeout-minutes = 361 }", "from 1 to 360"),
        ("Build.run = 'x'", "already has a job of this name"),
        ("Check.run = 'x'", "already has a job of this name"),
        ("1st.run = 'x'", "cannot start with a digit"),
        ("check.schedule = '0 0 * * *'", "runs on every push"),
        ("check.run = 'x'\ngithub.checks = 'y'", "says the same as github.checks"),
    ],
)
def test_a_mistake_in_a_job_names_its_key(sums, job, said):
    append(sums / "buildtool.toml", f"{MATRIX}github.jobs.{job}")
    with pytest.raises(UsageError, match=r"buildtool\.toml: matrix\.ci\.github\.jobs\.") as caught:
        api.ci(api.Request(directory=sums))
    assert said in str(caught.value)
    assert caught.value.cure


@pytest.fixture(params=["user", "own"])
def released(request, tmp_path, buildtool):
    """A manifest, and the workflow that the first release wrote from it."""
    workflow = tmp_path / ".github/workflows/ci.yml"
    buildtool.cwd = tmp_path / "sums" if request.param == "user" else tmp_path
    for folder in (tmp_path / ".git", workflow.parent, buildtool.cwd):
        folder.mkdir(parents=True, exist_ok=True)
    if request.param == "own":
        shutil.copy(ROOT / "pyproject.toml", tmp_path)
    return (
        shutil.copy(RELEASED / f"{request.param}.toml", buildtool.cwd / "buildtool.toml"),
        shutil.copy(RELEASED / f"{request.param}.yml", workflow),
    )


def replace_in(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def test_a_released_workflow_passes_with_a_note_until_it_is_rewritten(released, buildtool):
    before = released[1].read_bytes()
    checked = buildtool("ci", "--check", "--json")
    assert checked.json["up_to_date"]
    assert "an earlier buildtool wrote ci.yml" in checked.stderr
    assert released[1].read_bytes() == before
    assert "wrote" in buildtool("ci").stdout
    assert "earlier" not in buildtool("ci", "--check").text
    assert not released[1].with_name("ci.yml.old").exists()


def test_an_edit_of_a_released_workflow_is_saved(released, buildtool):
    replace_in(released[1], "contents: read", "contents: write")
    assert "may have been edited by hand" in buildtool("ci").stderr
    assert "contents: write" in released[1].with_name("ci.yml.old").read_text("utf-8")


@pytest.mark.parametrize(
    ("which", "old", "new"),
    [
        (0, '"release", "debug"', '"release"'),
        (0, "github.checks", "github.jobs.more.run = 'true'\ngithub.checks"),
        (1, "contents: read", "contents: write"),
        (1, "profile=none ", "profile=none --user "),
    ],
    ids=["axis", "new key", "edited rights", "edited install"],
)
def test_a_released_workflow_fails_after_a_change(released, buildtool, which, old, new):
    replace_in(released[which], old, new)
    checked = buildtool("ci", "--check", status=None)
    assert checked.returncode == 1, checked.text


@pytest.mark.parametrize("released", ["user"], indirect=True)
def test_any_copy_checks_a_workflow_that_names_the_copy_that_wrote_it(released, buildtool):
    replace_in(released[0], "github.install", "# github.install")
    assert "installs git+https://example.com/buildtool@0123" in buildtool("ci", "--check").stderr
    assert "does not say where CI gets buildtool" in buildtool("ci", status=2).stderr
    replace_in(released[1], "contents: read", "contents: write")
    buildtool("ci", "--check", status=1)


@pytest.fixture
def runner_of(sums, buildtool, tmp_path):
    """Write the workflow of a matrix, and return a runner on which buildtool is installed."""
    script(tmp_path / "bin/buildtool", f'exec "{sys.executable}" -m buildtool "$@"')

    def runner_of(table):
        append(sums / "buildtool.toml", table)
        buildtool("ci")
        env = buildtool.env | first_on_path(tmp_path / "bin", buildtool.env)
        return Runner(tmp_path, sums, env)

    return runner_of


def with_fault(fault):
    table = MATRIX.replace('build-type = ["release", "debug"]', f'fault = ["none", "{fault}"]')
    return re.sub("include.*", "", table).replace('build-type = "debug"', 'fault = "none"')


@linux_only
@pytest.mark.parametrize("fault", ["rounding", "sign"])
def test_the_linux_steps_run_as_written(sums, runner_of, fault):
    runner = runner_of(with_fault(fault))
    if fault == "sign":
        with pytest.raises(subprocess.CalledProcessError, match="buildtool compare"):
            runner.workflow(skip=INSTALL)
    else:
        runner.workflow(skip=INSTALL)
    assert (sums / "note").read_text() == "${{ secrets.X }}: #1\n"
    assert not list(runner.artifacts.glob("log-*"))


@linux_only
def test_a_failed_cell_fails_the_comparison_but_does_not_hide_it(runner_of, capfd):
    runner = runner_of(with_fault("rounding").replace('"rounding"', '"rounding", "compile"'))
    with pytest.raises(subprocess.CalledProcessError, match="buildtool matrix"):
        runner.workflow(skip=INSTALL)
    with pytest.raises(subprocess.CalledProcessError, match="comparison is not complete"):
        runner.job(runner.document["jobs"]["compare"], {}, skip=INSTALL)
    said = capfd.readouterr().out
    assert "there is no linux-cpu-compile.json" in said
    assert "within" in said


@linux_only
@pytest.mark.parametrize(("fault", "said"), [("compile", "planted"), ("crash", "tests failed")])
def test_the_log_of_a_failed_cell_is_kept(runner_of, fault, said):
    runner = runner_of(with_fault(fault))
    with pytest.raises(subprocess.CalledProcessError, match="buildtool matrix"):
        runner.workflow(skip=INSTALL)
    cell = f"linux-cpu-{fault}"
    log, _, verdict = (
        (runner.artifacts / f"log-{cell}/{cell}.failed.log").read_text().partition(f"--- {cell}: ")
    )
    assert said in log
    assert verdict


@linux_only
def test_each_shard_runs_the_users_text_as_text(sums, runner_of):
    runner = runner_of(MATRIX + JOBS)
    job = runner.document["jobs"]["null"]
    for row in rows_of(job):
        runner.job(job, row, skip=INSTALL)
    text = "${{ secrets.X }}: #1 \U0001f600"
    lines = (sums / "note").read_text("utf-8").splitlines()
    assert lines == [text, "shard 1/2", text, "shard 2/2"]


def test_a_manifest_that_is_not_there_is_said_to_be_missing(hello, buildtool):
    (hello / "buildtool.toml").unlink(missing_ok=True)
    assert "buildtool.toml: does not exist" in buildtool("ci", status=2).stderr
    (hello / "buildtool.toml").write_text("version = 1")
    assert "has no [matrix.NAME] table" in buildtool("ci", status=2).stderr
