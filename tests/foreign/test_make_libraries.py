"""A Makefile's programs find the shared libraries that it builds, even with no run path."""

import pytest

from tests.support.files import write_files
from tests.support.tools import linux_only, need

pytestmark = linux_only

MAKEFILE = """\
app: app.c ten/libten.so
\t$(CC) app.c -o app -Lten -lten -Wl,-rpath-link,one
ten/libten.so: ten/ten.c one/libone.so
\t$(CC) -shared -fPIC ten/ten.c -o $@ -Lone -lone
%/libone.so: %/one.c
\t$(CC) -shared -fPIC $< -o $@
"""
FILES = {
    "one/one.c": "int one(void) { return 1; }",
    "two/one.c": "int one(void) { return 2; }",
    "ten/ten.c": "int one(void);\nint ten(void) { return 10 * one(); }",
    "app.c": '#include <stdio.h>\nint ten(void);\nint main(void) { printf("%d", ten()); }',
    "buildtool.toml": '[tests.starts]\ncommand = ["app"]',
}


@pytest.fixture
def project(tmp_path, buildtool):
    need("make")
    buildtool.cwd = write_files(tmp_path / "project", FILES)
    (buildtool.cwd / "Makefile").write_text(MAKEFILE)
    return buildtool.cwd


def test_run_and_test_find_a_library_and_the_one_that_it_needs(project, buildtool):
    assert buildtool("run", "app").stdout == "10"
    assert buildtool("test", "--json").json["passed"] == 1


def test_no_choice_is_made_between_libraries_of_one_name(project, buildtool):
    buildtool("build", "app", "two/libone.so")
    assert "libone.so: cannot open" in buildtool("run", "app", status=127).stderr
    chosen = {"LD_LIBRARY_PATH": project / "build/linux-cpu/src/two"}
    assert buildtool("run", "app", env=chosen).stdout == "20"
