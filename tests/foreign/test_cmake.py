import shutil

import pytest

from buildtool.host.tools import find_tool
from tests.support.files import write_files
from tests.support.tools import linux_only, need

pytestmark = linux_only
TESTED = "add_executable(app main.c)\nenable_testing()\nadd_test(NAME runs COMMAND app)"
SAYS = 'message(WARNING "got ${CMAKE_C_COMPILER_ID} ${CMAKE_BUILD_TYPE} ${THEIRS}")'


def test_with_no_manifest_the_suite_is_every_test(project, buildtool, tmp_path):
    labelled = "add_test(NAME slow COMMAND app)\nset_property(TEST slow PROPERTY LABELS slow)"
    folder = project(f"{TESTED}\n{labelled}", {"Makefile": "all:\n\tfalse\n"})
    assert buildtool("test", "-C", folder, "--json", cwd=tmp_path).json["passed"] == 2
    (folder / "buildtool.toml").write_text("suites.smoke.labels = ['smoke']")
    assert "no test ran" in buildtool("test", status=3).stderr


def test_a_build_in_a_usual_subfolder_is_found(project, buildtool):
    folder = project("add_executable(app ../../main.c)")
    (folder / "build/cmake").mkdir(parents=True)
    (folder / "CMakeLists.txt").rename(folder / "build/cmake/CMakeLists.txt")
    assert buildtool("run", "app").lines == ["app"]
    buildtool("clean", "--all")
    assert (folder / "build/cmake/CMakeLists.txt").is_file()


@pytest.mark.parametrize("named_by", ["CMakeLists.txt", "manifest", "-D"])
def test_its_own_toolchain_file_is_read_with_ours(project, buildtool, named_by):
    files = {"own.cmake": f"set(CMAKE_C_COMPILER {need('clang')})\nset(THEIRS read)"}
    if named_by == "manifest":
        files["buildtool.toml"] = "project.toolchain-file = 'own.cmake'"
    top = "set(CMAKE_TOOLCHAIN_FILE own.cmake)" if named_by == "CMakeLists.txt" else ""
    flags = ["-D", "CMAKE_TOOLCHAIN_FILE=own.cmake"] if named_by == "-D" else []
    project(SAYS, files, top=top)
    said = buildtool("build", *flags).stderr
    assert "got Clang Release read" in said and "chose its own compiler" in said
    assert "got GNU Release read" in buildtool("build", "compiler=gcc", *flags).stderr


def test_its_own_preset_is_a_starting_point(project, buildtool):
    presets = """{"version": 3, "configurePresets": [
        {"name": "base", "hidden": true, "binaryDir": "out", "generator": "Unix Makefiles",
         "cacheVariables": {"THEIRS": "preset", "CMAKE_BUILD_TYPE": "Debug"}},
        {"name": "dev", "inherits": "base", "cacheVariables": {"CMAKE_C_COMPILER": "clang"}}]}"""
    need("clang++")
    folder = project(SAYS, {"CMakePresets.json": presets})
    assert "got Clang Debug preset" in buildtool("build", "preset=dev").stderr
    assert "got GNU Debug preset" in buildtool("build", "preset=dev", "compiler=gcc").stderr
    assert not (folder / "out").exists()
    assert "did you mean 'dev'" in buildtool("build", "preset=deb", status=2).stderr


def test_a_minimum_that_cmake_4_refuses(project, buildtool):
    folder = project(top="cmake_minimum_required(VERSION 2.8.12)")
    assert "setting CMAKE_POLICY_VERSION_MINIMUM=3.5" in buildtool("build").stderr
    (folder / "CMakeLists.txt").touch()
    assert buildtool("run", "app").lines == ["app"]


def test_a_build_that_writes_among_its_sources_gets_a_copy_for_each_variant(project, buildtool):
    files = {
        "word.in": '#define WORD "@CMAKE_BUILD_TYPE@"',
        "main.c": '#include <stdio.h>\n#include "word.h"\nint main(void) { puts(WORD); }',
    }
    lines = "configure_file(word.in ${PROJECT_SOURCE_DIR}/word.h)\nadd_executable(app main.c)"
    folder = project(lines, files)
    assert "writes word.h among its sources" in buildtool("build", "--configure-only").stderr
    (folder / "word.h").unlink()
    for kind in ("Debug", "Release", "Debug"):
        assert buildtool("run", "app", "copy=true", f"build-type={kind}").lines == [kind]
    assert not (folder / "word.h").exists()


def test_what_other_commands_write_meanwhile_is_not_blamed_on_the_project(project, buildtool):
    names = ("build/packages/app/buildtool.log", "dist/app.tar.gz")
    project("\n".join(f"file(WRITE {name} text)" for name in names), languages="NONE")
    assert "warning" not in buildtool("build").stderr


def test_march_native_is_named_in_a_build_for_elsewhere(project, buildtool):
    project(
        'option(APP_NATIVE "" ON)\nif(APP_NATIVE)\nadd_compile_options(-march=native)\nendif()\n'
        "add_executable(app main.c)"
    )
    assert "-march=native" not in buildtool("build").stderr
    assert "add -D APP_NATIVE=OFF" in buildtool("build", "--compile-only").stderr
    assert "warning" not in buildtool("build", "--compile-only", "-D", "APP_NATIVE=OFF").stderr


def test_a_misspelt_define_is_reported(project, buildtool):
    project("", languages="NONE")
    assert "APP_CDUA" in buildtool("build", "-D", "APP_CDUA=ON").stderr


def test_a_users_own_hook_is_kept(project, buildtool):
    folder = write_files(project(SAYS, languages="NONE"), {"mine.cmake": "set(THEIRS mine)"})
    flag = f"CMAKE_PROJECT_INCLUDE_BEFORE={folder}/mine.cmake"
    assert "got Release mine" in buildtool("build", "-D", flag).stderr


def test_cmake_and_ninja_from_pips_deleted_environment_are_replaced(project, buildtool, tmp_path):
    folder = project()
    overlay = write_files(tmp_path / "pip-build-env", {"cmake/__init__.py": ""})
    (overlay / "cmake/data/bin").mkdir(parents=True)
    for name in ("cmake", "ninja"):
        (overlay / "cmake/data/bin" / name).symlink_to(find_tool(name, buildtool.env).path)
    buildtool.env["PYTHONPATH"] += f":{overlay}"
    buildtool("build")
    cache = folder / "build/linux-cpu/CMakeCache.txt"
    assert str(overlay) in cache.read_text()
    shutil.rmtree(overlay)
    assert buildtool("run", "app").lines == ["app"]
    assert str(overlay) not in cache.read_text()
