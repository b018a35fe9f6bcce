"""Finding CMake."""

import sys
from importlib.machinery import PathFinder

from buildtool.host.tools import find_tool


def test_a_projects_cmake_folder_does_not_hide_the_real_binary_under_pip(tmp_path, monkeypatch):
    class BackendPath:
        """pip puts such a finder first for a backend that lies in the project."""

        @staticmethod
        def find_spec(name, *_):
            return PathFinder.find_spec(name, [str(tmp_path)])

    (tmp_path / "cmake").mkdir()
    monkeypatch.delitem(sys.modules, "cmake", raising=False)
    monkeypatch.setattr(sys, "meta_path", [BackendPath, *sys.meta_path])
    assert find_tool("cmake", {}).path.parts[-4:-1] == ("cmake", "data", "bin")
