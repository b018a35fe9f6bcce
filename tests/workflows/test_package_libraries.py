"""A package's programs load the project's libraries from the package, never from the build."""

import shutil
import subprocess

import pytest

from tests.support.files import write_files
from tests.support.tools import append, linux_only, need

pytestmark = linux_only

SOURCES = {
    "one.c": "int one(void) { return 1; }",
    "ten.c": "int one(void);\nint ten(void) { return 10 * one(); }",
    "app.c": "int ten(void);\nint main(void) { return ten() != 10; }",
}
LISTS = """
    cmake_minimum_required(VERSION 3.24)
    project(ten C)
    add_library(one SHARED one.c)
    add_library(ten SHARED ten.c)
    set_target_properties(ten PROPERTIES VERSION 2.9 SOVERSION 2)
    target_link_libraries(ten PRIVATE one)
    add_executable(app app.c)
    add_executable(check app.c)
    target_link_libraries(app PRIVATE ten)
    target_link_libraries(check PRIVATE ten)
    enable_testing()
    add_test(NAME check COMMAND check)
"""
NOT_INSTALLED = "bin/app needs libten.so.2, which the project builds but does not install"


@pytest.fixture
def project(tmp_path, buildtool):
    buildtool.cwd = write_files(tmp_path / "project", SOURCES)
    return buildtool.cwd


@pytest.fixture
def lists(project):
    """The project as one of CMake's, whose only test is a program that is not installed."""
    return write_files(project, {"CMakeLists.txt": LISTS}) / "CMakeLists.txt"


@pytest.mark.parametrize("flags", [(), ("--compile-only",), ("--prefix", "dist")])
def test_a_program_that_no_test_starts_must_have_its_library(lists, buildtool, flags):
    append(lists, "install(TARGETS app)")
    assert NOT_INSTALLED in buildtool("package", *flags, status=1).stderr
    assert not lists.with_name("dist").exists()


def test_a_library_must_have_its_library_too(lists, buildtool):
    append(lists, "install(TARGETS app ten)")
    assert "lib/libten.so.2.9 needs libone.so, which" in buildtool("package", status=1).stderr


def test_without_the_smoke_test_a_missing_library_is_a_warning(lists, buildtool):
    append(lists, "install(TARGETS app)")
    made = buildtool("package", "--no-test", "--json")
    assert NOT_INSTALLED in made.stderr
    assert "libten.so.2" in made.json["system_libraries"]


def test_libraries_that_only_tests_load_travel_with_them(lists, project, buildtool, tmp_path):
    made = buildtool("package", "--output", tmp_path, "--json").json
    assert (made["passed"], made["system_libraries"]) == (1, [])
    shutil.rmtree(project)
    assert "1 passed" in buildtool("test", "--package", made["archive"], cwd=tmp_path).stdout


def test_the_smoke_test_cannot_open_a_library_in_the_build(lists, project, buildtool):
    opens = '#include <dlfcn.h>\nint main(void) { return !dlopen("libplug.so", RTLD_NOW); }'
    write_files(project, {"opens.c": opens})
    append(lists, "add_library(plug MODULE one.c)")
    append(lists, "add_executable(opens opens.c)\nadd_test(NAME opens COMMAND opens)")
    append(lists, "set_target_properties(opens PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR})")
    assert "opens passes in the build folder" in buildtool("package", status=1).stderr


def test_a_library_out_of_a_programs_sight_gets_a_warning(lists, buildtool):
    append(lists, "install(TARGETS app)\ninstall(TARGETS ten one DESTINATION lib/ten)")
    said = buildtool("package", "--compile-only").stderr
    assert "bin/app does not look in lib/ten/, where the package has libten.so.2" in said


def write_makefile(project, linking):
    need("make")
    (project / "Makefile").write_text(
        f"app: app.c libten.so\n\t$(CC) app.c -o app {linking}\n"
        "libten.so: ten.c one.c\n\t$(CC) -shared -fPIC ten.c one.c -o libten.so\n"
    )


def test_a_run_path_into_the_build_is_led_into_the_package(project, buildtool, tmp_path):
    write_makefile(project, "-L. -lten -Wl,-rpath,$(CURDIR)")
    buildtool("package", "--prefix", tmp_path / "prefix")
    shutil.rmtree(project)
    assert subprocess.run([tmp_path / "prefix/bin/app"], env={}).returncode == 0


@pytest.mark.parametrize("folder", [".", "$(CURDIR)"])
def test_a_library_that_is_named_by_its_path_is_refused(project, buildtool, folder):
    write_makefile(project, f"{folder}/libten.so")
    said = buildtool("package", status=1).stderr
    assert "libten.so by its path in the build" in said and "SONAME" in said
