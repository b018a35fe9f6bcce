import shutil
from pathlib import Path

import pytest

from tests.support.files import write_files

MAIN = '#include <stdio.h>\nint main(void) { puts("app"); return 0; }\n'


@pytest.fixture
def tally(tmp_path, buildtool):
    """A small Make project, in a folder with a space."""
    source = Path(__file__).parent / "projects/tally"
    buildtool.cwd = shutil.copytree(source, tmp_path / "my tally")
    return buildtool.cwd


@pytest.fixture
def project(tmp_path, buildtool):
    """Write a CMake project with a main.c: `lines` follow its project(), and `top` precedes it."""

    def project(lines="add_executable(app main.c)", files=None, languages="C", top=""):
        text = f"cmake_minimum_required(VERSION 3.24)\n{top}\nproject(app {languages})\n{lines}\n"
        contents = {"CMakeLists.txt": text, "main.c": MAIN, **(files or {})}
        buildtool.cwd = write_files(tmp_path / "app", contents)
        return buildtool.cwd

    return project
