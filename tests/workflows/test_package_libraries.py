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


def test_a_program_is_led_to_a_library_in_any_folder(lists, project, buildtool, tmp_path):
    append(lists, "install(TARGETS app)\ninstall(TARGETS ten one DESTINATION lib/ten)")
    assert "in the package" not in buildtool("package", "--prefix", tmp_path / "prefix").stderr
    shutil.rmtree(project)
    assert subprocess.run([tmp_path / "prefix/bin/app"], env={}).returncode == 0


def test_a_ready_made_library_out_of_sight_gets_a_warning(lists, project, buildtool):
    compile = [need("cc"), "-shared", "-fPIC", "-Wl,-soname,libready.so", "-o", "libready.so"]
    subprocess.run([*compile, "one.c", "ten.c"], cwd=project, check=True)
    append(lists, "add_executable(user app.c)\ninstall(TARGETS user)")
    append(lists, "target_link_libraries(user ${PROJECT_SOURCE_DIR}/libready.so)")
    append(lists, "install(FILES libready.so DESTINATION lib/ready)")
    said = buildtool("package").stderr
    assert "bin/user does not look in lib/ready/, where the package has libready.so" in said


@pytest.mark.parametrize(
    ("build_type", "name"), [("release", ""), ("release", "/data.txt"), ("debug", "/data.txt")]
)
def test_a_compiled_in_path_of_the_project_gets_a_warning(
    lists, project, buildtool, build_type, name
):
    reads = '#include <stdio.h>\nint main(void) { puts(__FILE__); return !fopen(DATA, "r"); }'
    write_files(project, {"reads.c": reads, "data.txt": "1"})
    append(lists, "add_executable(reads reads.c)\ninstall(TARGETS reads app ten one)")
    append(lists, f'target_compile_definitions(reads PRIVATE DATA="${{CMAKE_SOURCE_DIR}}{name}")')
    said = buildtool("package", f"build-type={build_type}").stderr
    assert f"bin/reads has the path {project}{name} compiled in" in said
    assert said.count("compiled in") == 1


def write_makefile(project, linking):
    need("make")
    (project / "Makefile").write_text(
        f"app: app.c libten.so\n\t$(CC) app.c -o app {linking}\n"
        "libten.so: ten.c one.c\n\t$(CC) -shared -fPIC ten.c one.c -o libten.so\n"
    )


@pytest.mark.parametrize("flag", ["-Wl,-rpath,$(CURDIR)", "'-Wl,-rpath,$$ORIGIN'", ""])
def test_a_program_of_a_makefile_finds_its_library(project, buildtool, tmp_path, flag):
    write_makefile(project, f"-L. -lten {flag}")
    assert "in the package" not in buildtool("package", "--prefix", tmp_path / "prefix").stderr
    shutil.rmtree(project)
    assert subprocess.run([tmp_path / "prefix/bin/app"], env={}).returncode == 0


@pytest.mark.parametrize("folder", [".", "$(CURDIR)"])
def test_a_library_that_is_named_by_its_path_is_refused(project, buildtool, folder):
    write_makefile(project, f"{folder}/libten.so")
    said = buildtool("package", status=1).stderr
    assert "libten.so by its path in the build" in said and "SONAME" in said


def test_an_untested_package_says_why(project, buildtool):
    write_makefile(project, "-L. -lten")
    append(project / "Makefile", "check:\n\tfalse")
    assert "untested: no test ran (make-check: not packed" in buildtool("package").stderr


def test_a_script_is_told_to_use_the_path_that_it_is_given(project, buildtool):
    write_makefile(project, "-L. -lten")
    manifest = """
        [tests.script]
        command = ["sh", "{project}/script.sh", "{project}/app"]
        [tests.whole]
        make = "app"
    """
    write_files(project, {"buildtool.toml": manifest, "script.sh": "./app"})
    assert "the package has it as bin/app" in buildtool("package", status=1).stderr
    write_files(project, {"script.sh": '"$1"'})
    assert "1 passed, 1 skipped\n  skipped whole: not packed" in buildtool("package").stdout
