"""`[parts.NAME]`: a project's own part from a wheel, a conda package or an address."""

import hashlib
import json
import subprocess

import pytest
import zstandard

from buildtool.binaries.read import read_binary
from buildtool.host import system
from buildtool.pipeline.request import Request
from buildtool.pipeline.resolve import open_session
from buildtool.sdk import catalog
from buildtool.sdk.pins import LOCK_NAME
from buildtool.toolchain.plan import wheels_to_require
from tests.sdk.mirror import conda_package, tarred, zipped
from tests.sdk.test_compile_only import compile_c
from tests.support.tools import need

pytestmark = pytest.mark.skipif(system.platform() != "linux-x86_64", reason="needs x86-64 Linux")

HEADER = b"int answer(void);"
PROGRAM = '#include <stdio.h>\n#include <answer.h>\nint main(void) { printf("%d", answer()); }'


def publish_wheel(mirror, files, version="1.0", tag="manylinux_2_28_x86_64"):
    file = f"the_answer-{version}-py3-none-{tag}.whl"
    mirror.server.files[f"/files/{file}"] = zipped({f"answer/{n}": c for n, c in files.items()})
    page = mirror.server.files.get("/simple/the-answer/", b"")
    mirror.server.files["/simple/the-answer/"] = page + f'<a href="/files/{file}">x</a>'.encode()
    return f'wheel = "The_Answer == {version}"'


def publish_conda(mirror, files):
    content = conda_package([(f"targets/x86_64-linux/{n}", c) for n, c in files.items()])
    record = {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content), "depends": []}
    listing = {"packages.conda": {"answer-1.0-h1_0.conda": record, "answer-lib-2-0.conda": {}}}
    packed = zstandard.compress(json.dumps(listing).encode())
    mirror.server.files["/channel/linux-64/repodata.json.zst"] = packed
    mirror.server.files["/channel/linux-64/answer-1.0-h1_0.conda"] = content
    return 'conda = "answer=1.0"'


def publish_address(mirror, files):
    content = tarred([(f"answer-1.0-archive/{n}", c) for n, c in files.items()], "w:xz")
    mirror.server.files["/answer.tar.xz"] = content
    address = mirror.server.url.replace("//", "//me:hunter2@") + "/answer.tar.xz"
    return f'url = "{address}"\nsha256 = "{hashlib.sha256(content).hexdigest()}"'


@pytest.fixture
def files(mirror, tmp_path):
    """A Make project that calls a library, and the files of that library."""
    (mirror.project / "CMakeLists.txt").unlink()
    (mirror.project / "app.c").write_text(PROGRAM)
    (mirror.project / "Makefile").write_text("app: app.c\n\t$(CC) app.c -o app -lanswer\n")

    def files(answer=42):
        source, flags = f"int answer(void) {{ return {answer}; }}", "-Wl,-soname,libanswer.so.1"
        library = compile_c(need("cc"), source, tmp_path / "library", "-shared", "-fPIC", flags)
        return {"include/answer.h": HEADER, "lib/libanswer.so.1": library.read_bytes()}

    return files


def define(mirror, keys):
    (mirror.project / "buildtool.toml").write_text(f"version = 1\n[parts.answer]\n{keys}\n")


def own_pins(mirror):
    return [pin for pin in catalog.read_lock(mirror.project / LOCK_NAME).values() if pin.is_own]


@pytest.mark.parametrize("publish", [publish_wheel, publish_conda, publish_address])
def test_a_part_builds_runs_and_is_locked(mirror, files, buildtool, publish):
    define(mirror, publish(mirror, files()))
    result = buildtool("run", "app")
    assert result.stdout == "42"
    assert ("does not pin answer" in result.stderr) == (publish is not publish_address)
    buildtool("lock")
    (pin,) = (pin for pin in own_pins(mirror) if pin.platform == "linux-x86_64")
    served = {hashlib.sha256(content).hexdigest() for content in mirror.server.files.values()}
    assert pin.packages[0].sha256 in served
    mirror.server.files.clear()
    buildtool("lock", "--check")
    result = buildtool("run", "app", "--offline")
    assert result.stdout == "42" and "does not pin" not in result.stderr
    written = [path for path in mirror.project.rglob("*") if path.is_file()]
    secret = [path.name for path in written if b"hunter2" in path.read_bytes()]
    assert set(secret) <= {"buildtool.toml"}


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_a_packed_program_loads_the_library_that_was_packed(mirror, files, buildtool, tags):
    makefile = mirror.project / "Makefile"
    makefile.write_text(makefile.read_text().replace("-lanswer", f"-lanswer -Wl,{tags}"))
    define(mirror, publish_wheel(mirror, files(1)))
    prefix = mirror.project.with_name("prefix")
    buildtool("package", "--prefix", prefix)
    define(mirror, publish_wheel(mirror, files(2), "2.0"))
    assert buildtool("run", "app").stdout == "2"
    assert subprocess.check_output([prefix / "bin/app"], env={}) == b"1"
    binary = read_binary(prefix / "bin/app")
    assert binary.run_paths == ("$ORIGIN/../lib",)
    assert binary.inherits_run_paths == (tags == "--disable-new-dtags")


def test_a_package_requires_the_wheel_that_replaces_a_built_in_part(mirror, files, buildtool):
    keys = publish_wheel(mirror, files(), "13.7")
    (mirror.project / "buildtool.toml").write_text(f"version = 1\n[parts.nvjpeg]\n{keys}\n")
    wanted = open_session(Request(directory=mirror.project, env=buildtool.env)).wanted()
    (wheel,) = wheels_to_require(wanted, ["nvjpeg"], "13.0")
    assert wheel.requirement == "the-answer==13.7"


def test_the_manifest_overrules_a_stale_lock_and_a_removed_part_leaves_it(mirror, files, buildtool):
    define(mirror, publish_wheel(mirror, files(1)))
    publish_wheel(mirror, files(1), tag="win_amd64")
    buildtool("lock")
    assert [pin.platform for pin in own_pins(mirror)] == ["linux-x86_64", "windows-x86_64"]
    assert buildtool("run", "app").stdout == "1"
    define(mirror, publish_wheel(mirror, files(2), "2.0"))
    buildtool("lock", "--check", status=1)
    result = buildtool("run", "app")
    assert result.stdout == "2" and "pins another version of answer" in result.stderr
    (mirror.project / "buildtool.toml").unlink()
    buildtool("lock")
    assert own_pins(mirror) == []


def test_two_parts_with_one_file_get_a_warning(mirror, files, buildtool):
    debian = {
        name.replace("lib/", "lib/x86_64-linux-gnu/"): text for name, text in files(1).items()
    }
    define(
        mirror, f"{publish_address(mirror, debian)}\n[parts.b]\n{publish_wheel(mirror, files(2))}"
    )
    result = buildtool("run", "app")
    assert result.stdout == "1"
    assert "project-answer and the-answer both have runtime/libanswer.so.1" in result.stderr


def test_a_replaced_archive_is_refused_and_nothing_is_stored(mirror, files, buildtool):
    define(mirror, publish_wheel(mirror, files(1)))
    buildtool("lock")
    publish_wheel(mirror, files(2))
    assert "not the pinned" in buildtool("build", status=1).stderr
    assert buildtool("cache", "list", "--json").json["packages"] == []


@pytest.mark.parametrize(
    ("keys", "status", "said"),
    [
        ('wheel = "the-answer==9"', 3, "its newest versions there are 1.0"),
        ('wheel = "another==1"', 3, "no package index has a wheel of another"),
        ('conda = "answer=1"', 3, "answer 1 is not published for linux-x86_64"),
        ('wheel = "the-answer>=1"', 2, "an exact version"),
        ('wheel = "the-answer==1.0"\nconda = "answer=1"', 2, "exactly one source"),
        ('wheel = "the-answer==1.0"\nplatforms = ["linux"]', 2, "unknown platform 'linux'"),
        ('wheel = "the-answer==1.0"', 1, "has no headers, libraries or programs"),
        ('url = "https://example.invalid/a.zip"', 2, "pin the file by its SHA-256"),
        ('url = "https://example.invalid/a.run"', 2, ".tar.gz"),
    ],
)
def test_a_bad_part_is_named(mirror, buildtool, keys, status, said):
    publish_wheel(mirror, {"__init__.py": ""})
    define(mirror, keys)
    assert said in buildtool("build", status=status).stderr


@pytest.mark.parametrize("publish", [publish_wheel, publish_conda])
def test_offline_is_named_as_what_keeps_a_new_part_away(mirror, files, buildtool, publish):
    define(mirror, publish(mirror, files()))
    assert "--offline forbids" in buildtool("build", "--offline", status=3).stderr


def test_a_part_for_cuda_or_another_platform_is_left_alone(mirror, buildtool):
    for keys in ('wheel = "x-cu{cuda}==1"', 'wheel = "xy==1"\nplatforms = ["windows-x86_64"]'):
        define(mirror, keys)
        assert buildtool("show", "--json").json["toolchain"]["parts"] == {}
