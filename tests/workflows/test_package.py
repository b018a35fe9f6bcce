import hashlib
import io
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from buildtool.errors import UsageError
from buildtool.record import archive
from tests.support.tools import append, linux_only, need, only_programs

pytestmark = linux_only


def test_a_package_runs_anywhere_with_no_compiler_or_sources(sums, buildtool, tmp_path):
    made = buildtool("package", "--output", tmp_path / "out", "--json").json
    path = Path(made["archive"])
    assert (path.name, made["passed"]) == ("sums-linux-cpu.tar.gz", 2)
    assert made["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert buildtool("package", "--json").json["sha256"] == made["sha256"]
    shutil.rmtree(sums)

    elsewhere = tmp_path / "another machine"
    elsewhere.mkdir()
    no_compiler = only_programs(tmp_path / "bin")
    result = buildtool("test", "--package", path, "--json", cwd=elsewhere, env=no_compiler).json
    assert (result["passed"], result["failed"]) == (2, 0)
    assert "0.6" in Path(result["results"]).read_text()

    subprocess.run(["tar", "xf", path], cwd=elsewhere, check=True)
    root = elsewhere / "sums-linux-cpu"
    subprocess.run(["sha256sum", "--quiet", "--check", "SHA256SUMS"], cwd=root, check=True)
    subprocess.run([root / "bin/sums", root / "tests/source/terms.txt"], env={}, check=True)
    assert not list(root.rglob("*.cpp"))


def test_a_package_that_lacks_a_library_is_not_delivered(sums, buildtool):
    lists = sums / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("TARGETS sums adder", "TARGETS sums"))
    buildtool("test")
    leak = {"LD_LIBRARY_PATH": sums / "build/linux-cpu"}
    said = buildtool("package", env=leak, status=1).stderr
    assert "needs libadder.so, which the project builds but does not install" in said
    assert "--bundle" not in said
    assert not (sums / "dist").exists()


def test_bundled_libraries_are_the_ones_loaded(hello, buildtool, tmp_path):
    append(hello / "hello.cpp", "#include <omp.h>\nint threads = omp_get_max_threads();")
    assert "libgomp.so.1" in buildtool("package", "--json").json["system_libraries"]
    buildtool("package", "--bundle", "--prefix", tmp_path / "prefix")
    moved = shutil.move(tmp_path / "prefix", tmp_path / "moved")
    loaded = subprocess.check_output([need("ldd"), moved / "bin/hello"], text=True)
    assert f"libgomp.so.1 => {moved}/bin/../lib/" in loaded
    assert sorted(path.name for path in moved.iterdir()) == ["bin", "lib", "share"]


def test_a_test_that_needs_all_sources_is_skipped_and_they_stay_home(sums, buildtool):
    append(sums / "CMakeLists.txt", 'add_test(lists ls "${PROJECT_SOURCE_DIR}")')
    made = buildtool("package", "--json").json
    assert (made["passed"], made["skipped"]) == (2, 1)
    with tarfile.open(made["archive"]) as packed:
        assert not [name for name in packed.getnames() if name.endswith(".cpp")]
    buildtool("test", "--package", made["archive"], "--require-gpu", status=1)


def test_a_project_with_nothing_to_install_or_test_is_told_so(hello, buildtool):
    lists = hello / "CMakeLists.txt"
    lists.write_text(lists.read_text().partition("enable_testing")[0])
    assert "install(TARGETS" in buildtool("package", status=2).stderr


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "tree"
    (root / "bin").mkdir(parents=True)
    (root / "bin/app").write_bytes(bytes(range(256)) * 100)
    archive.write_checksums(root)
    return root


@pytest.mark.parametrize("name", ["a.tar.gz", "a.zip"])
def test_a_changed_or_cut_archive_is_refused(tree, tmp_path, name):
    path = tmp_path / name
    archive.write_archive(tree, path)
    archive.unpack(path, tmp_path / "whole")
    assert (tmp_path / "whole/bin/app").read_bytes() == (tree / "bin/app").read_bytes()
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(UsageError, match="cut short"):
        archive.unpack(path, tmp_path / "cut")
    (tree / "bin/app").write_text("changed")
    archive.write_archive(tree, path)
    with pytest.raises(UsageError, match="bin/app does not match"):
        archive.unpack(path, tmp_path / "changed")


@pytest.mark.parametrize(
    ("name", "link"),
    [("p/../../x", ""), ("{}/x", ""), ("p/{}/x", ""), ("p/l", "../x"), ("p/l", "/x")],
)
def test_an_archive_stays_inside_its_folder(tmp_path, name, link):
    member = tarfile.TarInfo(name.format(tmp_path))
    if link:
        member.type, member.linkname = tarfile.SYMTYPE, link
    with tarfile.open(tmp_path / "a.tar", "w") as packed:
        packed.addfile(member, io.BytesIO())
    with pytest.raises(UsageError, match="points outside"):
        archive.unpack(tmp_path / "a.tar", tmp_path / "deep/into")
    assert not list(tmp_path.rglob("x"))


def test_a_project_that_installs_nothing_can_still_send_its_tests(hello, buildtool, tmp_path):
    lists = hello / "CMakeLists.txt"
    whole = "add_test(NAME lists COMMAND ${CMAKE_COMMAND} -E echo ${PROJECT_SOURCE_DIR})"
    lists.write_text(lists.read_text().replace("install(TARGETS hello)", whole))
    assert "installs nothing" in buildtool("package", "--prefix", tmp_path / "p", status=2).stderr
    made = buildtool("package", "--json")
    assert "has only its tests" in made.stderr
    shutil.rmtree(hello / "build")
    said = buildtool("test", "--package", made.json["archive"], cwd=tmp_path).stdout
    assert "1 passed, 0 failed, 1 skipped" in said
    assert "not packed: it needs the source folder;" in said
