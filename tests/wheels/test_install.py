"""`install` with the real pip and compiler, on packages without CUDA and with no index."""

import base64
import os
import shutil
import signal
import subprocess

import pytest

from buildtool import BuildtoolError
from buildtool.host.python import find_interpreter
from buildtool.wheels.installing import check_can_install
from tests.download.server import serving
from tests.support.files import write_files
from tests.support.python_packages import Environment, write_package, write_wheel
from tests.support.tools import linux_only, need, wait_until

pytestmark = [linux_only, pytest.mark.usefixtures("no_index")]
CPU = ("--profile", "linux-cpu", "openmp=false")
COMPILED = {
    "inner.c": "int inner(void) { return VALUE; }",
    "outer.c": "int inner(void);\nint outer(void) { return inner(); }",
    "out/demo/__init__.py": """
        import ctypes, os
        value = ctypes.CDLL(os.path.dirname(__file__) + "/libouter.so").outer()
    """,
}
# The second library finds the first only through the folder of this build.
TWO_LIBRARIES = """
    mkdir out/demo/deep
    $CC -shared -fPIC -DVALUE=${DEMO_VALUE:-1} inner.c -o out/demo/deep/libinner.so
    $CC -shared -fPIC outer.c -Lout/demo/deep -linner -Wl,-rpath,"$PWD/out/demo/deep" \\
        -o out/demo/libouter.so
"""


def module(text):
    return {"out/demo/__init__.py": text}


def test_a_package_stands_alone_and_its_wheel_serves_again(tmp_path, buildtool, environment):
    top = "import os; os.environ.get('DEMO_VALUE')\n"
    source = write_package(tmp_path / "demo", TWO_LIBRARIES, COMPILED, top=top)
    before = sorted(source.rglob("*"))
    buildtool.env["BUILDTOOL_CACHE_DIR"] = store = tmp_path / "store"

    def install(into, **env):
        result = buildtool("install", "./demo", *CPU, "--json", env={"VIRTUAL_ENV": into, **env})
        (package,) = result.json["packages"]
        assert package["imported"]
        return package["cached"]

    second = Environment(tmp_path / "second")
    assert not install(environment.folder)
    assert install(second.folder, MAX_JOBS=1, UNRELATED=1)
    assert not install(second.folder, DEMO_VALUE=2)
    assert sorted(source.rglob("*")) == before
    assert len(buildtool("cache", "prune", "--all", "--json").json["removed"]) == 2

    shutil.rmtree(store)
    shutil.rmtree(source)
    assert [each.says("import demo; print(demo.value)") for each in (environment, second)] == [
        *"12"
    ]
    files = filter(os.path.isfile, environment.site.rglob("*"))
    assert not [path for path in files if bytes(store) in path.read_bytes()]


def test_a_name_gets_its_sdist_and_what_it_requires(tmp_path, buildtool, environment, no_index):
    write_package(tmp_path / "demo-1", "", module("from helper import x"), requires=["helper"])
    shutil.make_archive(no_index / "demo-1", "gztar", tmp_path, "demo-1")
    write_wheel(no_index, "demo", "1", {"demo/__init__.py": "x = 'prebuilt'"})
    write_wheel(no_index, "helper", "2", {"helper.py": "x = 'built'"})
    flags = (*CPU, "--python", environment.python)
    assert buildtool("install", "demo", *flags, "--json").json["dependencies"] == ["helper==2"]
    assert environment.says("import demo; print(demo.x)") == "built"
    assert "that exist are 1" in buildtool("install", "demo==7", *flags, status=2).stderr
    assert "no sdist of absent" in buildtool("install", "absent", *flags, status=2).stderr


def test_a_package_with_only_wheels_is_to_come_from_pip(tmp_path, buildtool, environment, no_index):
    write_wheel(no_index, "helper", "2", {"helper.py": ""})
    write_package(tmp_path / "helper-1", "", name="helper")
    shutil.make_archive(no_index / "helper-1", "gztar", tmp_path, "helper-1")
    flags = (*CPU, "--python", environment.python)
    said = buildtool("install", "helper==2", *flags, status=2).stderr
    assert "`pip install helper==2`" in said and "a version with an sdist: 1" in said
    # With a constraint, pip calls both of these a conflict. Only the second is one.
    (tmp_path / "limits").write_text("helper>=2")
    buildtool.env["PIP_CONSTRAINT"] = tmp_path / "limits"
    said = buildtool("install", "helper==2", *flags, status=2).stderr
    assert "`pip install helper==2`" in said and "conflict" not in said
    assert "conflict" in buildtool("install", "helper==1", *flags, status=1).stderr


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("install mine", "write ./mine"),
        ("wheel mine", "write ./mine"),
        ("install ./mine torch==2.14.1", "`pip install torch==2.14.1`"),
        ("install other=0.5.0", "write other==0.5.0"),
        ("wheel other=0.5.0", "write other==0.5.0"),
        ("install -r gpu.txt", "`pip install -r`"),
        ("wheel --requirement gpu.txt", "`pip install -r`"),
        ("install ./mine --python a --python b", "once for each"),
    ],
)
def test_a_slip_is_refused_before_any_work(tmp_path, buildtool, line, cure):
    write_package(tmp_path / "mine", "", name="mine")
    said = buildtool(*line.split(), status=2).stderr
    assert said.startswith("error: ") and cure in said


def test_a_package_in_a_repository_reaches_the_rest_of_it(tmp_path, buildtool, environment):
    script = "cp ../value.py out/demo.py; git describe --always; test ! -e build/temp.linux"
    write_package(tmp_path / "repo/python", script)
    repo = write_files(tmp_path / "repo", {"value.py": "x = 1"})
    git = [need("git"), "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        subprocess.run([*git, *words], cwd=repo, check=True)
    write_files(repo, {"value.py": "x = 2", "python/build/temp.linux/old.o": ""})
    for value, asked in enumerate((f"git+{repo.as_uri()}#subdirectory=python", repo / "python"), 1):
        buildtool("install", asked, *CPU, "--python", environment.folder)
        assert environment.says("import demo; print(demo.x)") == str(value)


@pytest.fixture
def upgrade(tmp_path, buildtool, environment, no_index):
    """Install demo 1 by hand. The function that this returns writes a demo 2 with requirements."""
    for name in ("demo", "helper"):
        record = f"{name}.py,,\n{name}-1.dist-info/METADATA,,\n{name}-1.dist-info/RECORD,,\n"
        files = {"METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n", "RECORD": record}
        write_files(environment.site / f"{name}-1.dist-info", files)
        (environment.site / f"{name}.py").write_text("old = True")
    write_wheel(no_index, "helper", "2", {"helper/__init__.py": ""}, ["another"])
    write_wheel(no_index, "another", "1", {"another/deep/__init__.py": ""})

    def write(text, script="", requires=("helper>=2",)):
        source = write_package(
            tmp_path / "demo", script, module(text), version="2", requires=requires
        )
        return "install", source, *CPU, "--python", environment.folder

    return write


def test_a_failed_import_leaves_the_environment_as_it_was(buildtool, environment, upgrade):
    before, command = environment.contents(), upgrade("import undeclared")
    assert "needs undeclared without saying so" in buildtool(*command, status=1).stderr
    assert environment.contents() == before
    assert "import is unchecked" in buildtool(*command, "--no-import-check").stdout
    assert (environment.site / "demo-2.dist-info").is_dir()


def test_an_import_that_ends_the_program_has_failed(buildtool, environment, upgrade):
    before, command = environment.contents(), upgrade("import sys; sys.exit(0)")
    assert "demo ends the program" in buildtool(*command, status=1).stderr
    assert environment.contents() == before


@pytest.mark.parametrize("stage", ["build", "import"])
def test_ctrl_c_leaves_the_environment_as_it_was(tmp_path, buildtool, environment, upgrade, stage):
    before, mark = environment.contents(), tmp_path / "waiting"
    wait = f"touch {mark}; sleep 600"
    script, text = (wait, "") if stage == "build" else ("", f"import os; os.system({wait!r})")
    with buildtool.start(*upgrade(text, script)) as running:
        wait_until(lambda: mark.exists() or running.poll() is not None, 600)
        running.send_signal(signal.SIGINT)
        said = running.communicate()[0]
    assert running.returncode == 130 and "error: interrupted" in said, said
    assert environment.contents() == before


def test_pytorch_is_never_replaced(buildtool, environment, upgrade, no_index):
    environment.imitate_torch("2.8.0")
    write_wheel(no_index, "torch", "2.9.0", {"torch/__init__.py": ""})
    write_wheel(no_index, "vision", "1", {"vision.py": ""}, ["torch>=2.9"])
    before = environment.contents()
    said = buildtool(*upgrade("", requires=["vision"]), status=1).stderr
    assert "conflict with torch==2.8.0" in said and environment.contents() == before


def test_a_failure_shows_its_first_error_and_not_pips(buildtool, upgrade):
    script = "printf '#include <absent.h>' > a.c; $CC -c a.c"
    error = buildtool(*upgrade("", script), "--json", status=1).json["error"]
    assert "a.c:1:10: fatal error: absent.h" in error["excerpt"][0]
    assert "subprocess-exited" not in str(error) and os.path.isfile(error["log"])


def test_a_build_that_runs_out_of_memory_is_repeated_with_fewer_jobs(buildtool, upgrade):
    killed = "g++: fatal error: Killed signal terminated program cc1plus"
    script = f"test $MAX_JOBS = 1 || {{ echo '{killed}'; exit 1; }}"
    assert "retrying with -j 1" in buildtool(*upgrade("", script, ()), "-j", 2).stderr


def test_interpreters_that_cannot_serve(tmp_path, buildtool, environment):
    python = find_interpreter(environment.folder, buildtool.env)
    check_can_install(python, {})
    with pytest.raises(BuildtoolError, match="managed by the system"):
        check_can_install(python._replace(is_managed=True), {})
    for named, said in ((tmp_path, "no Python there"), (need("false"), "not a working Python")):
        assert said in buildtool("install", "demo", "--python", named, status=2).stderr
    assert "no package was named" in buildtool("install", status=2).stderr


def test_a_wheel_is_not_reused_after_a_change_outside_its_folder(tmp_path, buildtool, environment):
    write_package(tmp_path / "demo", 'cp "$DEMO_HEADERS/value.h" out/demo.py')
    for value in ("1", "22"):
        env = {"DEMO_HEADERS": write_files(tmp_path / "headers", {"value.h": f"x = {value}"})}
        buildtool("install", "./demo", *CPU, "--python", environment.folder, env=env)
        assert environment.says("import demo; print(demo.x)") == value


def test_a_header_that_a_source_names_by_its_full_path_counts(tmp_path, buildtool, environment):
    write_package(tmp_path / "demo", "cc -E -P value.c -o out/demo.py")
    outer = write_files(tmp_path / "headers", {"outer.h": '#include "inner.h"'}) / "outer.h"
    write_files(tmp_path / "demo", {"value.c": f'#include "{outer}"\nx = VALUE'})
    for value, cached in (("1", False), ("22", False), ("22", True)):
        if not cached:
            outer.with_name("inner.h").write_text(f"#define VALUE {value}")
        result = buildtool("install", "./demo", *CPU, "--python", environment.folder, "--json")
        assert result.json["packages"][0]["cached"] == cached
        assert environment.says("import demo; print(demo.x)") == value


def test_an_extra_may_be_spelt_with_an_underscore(tmp_path, buildtool, environment, no_index):
    requires = ['helper; extra == "very-fast"\nProvides-Extra: very-fast']
    write_package(tmp_path / "demo", "", module(""), requires=requires)
    write_wheel(no_index, "helper", "2", {"helper.py": ""})
    result = buildtool(
        "install", "./demo[very_fast]", *CPU, "--python", environment.folder, "--json"
    )
    assert result.json["dependencies"] == ["helper==2"]


def test_an_extra_that_the_package_lacks_is_refused(tmp_path, buildtool, environment):
    write_package(tmp_path / "demo", "", module(""))
    before = environment.contents()
    said = buildtool("install", "./demo[fast]", *CPU, "--python", environment.folder, status=2)
    assert "demo 1 has no extra named fast" in said.stderr and environment.contents() == before


def test_a_failure_puts_back_eggs_and_the_files_of_other_packages(
    tmp_path, buildtool, environment, no_index
):
    metadata = "Metadata-Version: 1.1\nName: {}\nVersion: 0\n"
    checkout = write_files(
        tmp_path / "old", {"helper.egg-info/PKG-INFO": metadata.format("helper")}
    )
    installed = {
        "demo-0-py3.egg-info/PKG-INFO": metadata.format("demo"),
        "demo-0-py3.egg-info/installed-files.txt": "../old.py\nPKG-INFO\n",
        "old.py": "",
        "helper.egg-link": f"{checkout}\n.",
        "easy-install.pth": f"{checkout}\n",
    }
    write_files(environment.site, installed)
    write_files(environment.folder, {"bin/tool": "another's", "bin/script": "another's"})
    files = {
        "helper-2.dist-info/entry_points.txt": "[console_scripts]\ntool = helper:main\n",
        "helper-2.data/scripts/script": "",
        "helper-2.data/data/share/helper/notes": "",
    }
    write_wheel(no_index, "helper", "2", files)
    write_package(tmp_path / "demo", "", module("import absent"), requires=["helper>=2"])
    before = environment.contents()
    said = buildtool("install", "./demo", *CPU, "--python", environment.folder, status=1).stderr
    assert "importing demo failed" in said and environment.contents() == before


def test_a_dependency_is_fetched_with_the_login_in_its_address(tmp_path, buildtool, environment):
    name = "private-1-py3-none-any.whl"
    write_wheel(tmp_path, "private", "1", {"private.py": "value = 7"})
    buildtool.env["BUILDTOOL_CACHE_DIR"] = store = tmp_path / "store"
    with serving() as server:
        server.files[f"/{name}"] = (tmp_path / name).read_bytes()
        server.authorization = "Basic " + base64.b64encode(b"ann:hunter2-pass").decode()
        url = server.url.replace("://", "://ann:hunter2-pass@")
        source = module("from private import value")
        write_package(tmp_path / "demo", "", source, requires=[f"private @ {url}/{name}"])
        result = buildtool("install", "./demo", *CPU, "--python", environment.folder, "--json")
    assert environment.says("import demo; print(demo.value)") == "7"
    assert result.json["dependencies"][0].startswith("private @ http")
    logs = [path.read_text() for path in store.rglob("*.log")]
    assert logs and not any("hunter2" in text for text in (result.text, *logs))
