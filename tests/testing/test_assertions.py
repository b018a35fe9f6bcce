"""A test that passes only because the default build type removes `assert` gets a warning."""

import pytest

from tests.support.files import write_files

LISTS = """
    cmake_minimum_required(VERSION 3.24)
    project(sums C)
    add_executable(check check.c)
    add_executable(tool tool.c)
    enable_testing()
    add_test(NAME check COMMAND check)
"""
WRONG = "#include <assert.h>\nint main(void) { assert(1 == 2); return 0; }"
RIGHT = WRONG.replace("2", "1")
WARNING = "calls assert, which checks nothing"


def write_project(tmp_path, buildtool, check, more=""):
    files = {"check.c": check, "tool.c": WRONG, "CMakeLists.txt": LISTS + more}
    buildtool.cwd = write_files(tmp_path / "sums", files)


def test_the_warning_names_the_file_and_both_of_its_cures_work(tmp_path, buildtool):
    write_project(tmp_path, buildtool, WRONG)
    assert f"check.c {WARNING}" in buildtool("test").stderr
    assert f"check.c {WARNING}" in buildtool("package").stderr
    assert WARNING not in buildtool("test", "build-type=release").stderr
    assert buildtool("test", "build-type=debug", "--json", status=1).json["failed"] == 1


@pytest.mark.parametrize(
    ("check", "more"),
    [
        (f"#undef NDEBUG\n{RIGHT}", ""),
        (RIGHT, "target_compile_options(check PRIVATE -UNDEBUG)"),
        ('/* assert(0) */ int main(void) { _Static_assert(1, "assert(0)"); return 0; }', ""),
    ],
)
def test_a_test_that_loses_no_assert_gets_no_warning(tmp_path, buildtool, check, more):
    write_project(tmp_path, buildtool, check, more)
    assert WARNING not in buildtool("test").stderr
