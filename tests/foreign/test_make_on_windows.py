"""Makefiles with the real cl.exe, from Windows' Python."""

import os

import pytest

from buildtool.host import msvc
from buildtool.host.compilers import Compiler
from tests.support.tools import lacking, need

pytestmark = pytest.mark.skipif(os.name != "nt", reason="needs Windows, or Wine")


@pytest.mark.parametrize("makefile", ["Makefile.msc", "windows.mk"], ids=["nmake", "gnu"])
def test_builds_checks_and_leaves_no_stale_object(tally, buildtool, makefile):
    if not any(isinstance(found, Compiler) for found in msvc.find_msvc(os.environ)):
        lacking("MSVC is not installed")
    if makefile == "windows.mk":
        need("make")
    (tally / makefile).replace(tally / "Makefile")
    assert buildtool("test", "--json").json["passed"] == 1
    assert buildtool("run", "tally").lines == ["3 sheep", "msvc"]
    assert buildtool("run", "tally", "-D", "COUNT=4").lines == ["4 sheep", "msvc"]
    assert "did you mean 'tally'" in buildtool("build", "taly", status=2).stderr
    (tally / "count.c").write_text("#include <cblas.h>\n")
    error = buildtool("build", "--json", status=1).json["error"]
    assert "C1083" in "".join(error["excerpt"]) and error["rule"] == "blas-is-off"
