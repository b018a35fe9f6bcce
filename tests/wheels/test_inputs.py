"""What counts as a build's input besides its sources."""

import os

import pytest

from buildtool.wheels.inputs import state_of_named_paths, variables_read_below
from tests.support.files import write_files


def test_variables_are_found_in_build_files_at_any_depth(tmp_path):
    files = {
        "csrc/Makefile": "ifdef A\nFLAGS = $(B) ${C}\nendif",
        "a/b/c/CMakeLists.txt": "set(x $ENV{D})",
        "tools/run.sh": 'echo "$E"',
        "tools/generate.py": "os.environ.get('F')",
        "demo/train.py": "os.environ['RANK']",
        ".github/release.sh": "echo $GITHUB_RUN_ID",
    }
    assert variables_read_below(write_files(tmp_path, files)) == set("ABCDEF")


@pytest.mark.parametrize(
    "use",
    [
        "import sys; sys.path.insert(0, '.'); from tools.options import LEVEL",
        "from tools import (\n    other,\n    options,\n)",
        "import os, tools.options",
        "importlib.import_module('tools.options')",
        "exec(open('tools/options.py').read())",
    ],
)
def test_variables_are_found_in_the_modules_that_a_build_file_uses(tmp_path, use):
    files = {
        "setup.py": use,
        "tools/options.py": "from .more import *\nLEVEL = os.getenv('A')",
        "tools/more/__init__.py": "import tools.options\nos.environ['B']",
        "tools/train.py": "os.environ['RANK']",
    }
    assert variables_read_below(write_files(tmp_path, files)) == set("AB")


def test_a_header_that_is_included_from_a_named_folder_counts(tmp_path):
    def state_with(value):
        write_files(tmp_path, {"other/value.h": f"#define V {value}"})
        return state_of_named_paths([f"'{tmp_path / 'named'}'"], tmp_path / "store")

    write_files(tmp_path, {"named/api.h": '#include "../other/value.h"'})
    assert state_with(1) != state_with(22)


@pytest.mark.parametrize(
    "spelling", ["{}", "-O2 '-I{}' -g", f"/absent{os.pathsep}{{}}", 'include_dirs=["{}"]']
)
def test_headers_at_a_named_path_count(tmp_path, spelling):
    folder = write_files(tmp_path / "my headers", {"deep/a.h": "1"})

    def state_after(files):
        write_files(folder, files)
        return state_of_named_paths([spelling.format(folder)], folder / "store")

    first = state_after({})
    assert state_after({"notes.txt": "", "store/b.h": "", ".git/HEAD": ""}) == first
    assert len({first, state_after({"deep/a.h": "22"}), state_after({"libb.a": ""})}) == 3
