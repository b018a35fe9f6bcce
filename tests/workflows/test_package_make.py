"""What a package of a Make project holds."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import pytest

import buildtool as api
from buildtool.errors import UsageError
from tests.support.files import write_files
from tests.support.tools import append, linux_only, need
from tests.workflows.test_package_install import listing

pytestmark = linux_only

MAIN = '#include <stdio.h>\nint main(void) {{ puts("{}"); }}\n'
LIBRARY = """\
library:
\t$(CC) -shared -Wl,-soname,libten.so.2 ten.c -o libten.so.2.9
"""


@pytest.fixture
def project(tmp_path, buildtool):
    need("make")
    sources = dict.fromkeys(("app.c", "extra.c", "probe.c"), MAIN.format("old"))
    sources |= {"ten.c": "int ten(void) { return 10; }", "ten.h": "int ten(void);"}
    buildtool.cwd = write_files(tmp_path / "a project", sources)
    return buildtool.cwd


@pytest.fixture
def packed(buildtool, tmp_path):
    """A function that makes and unpacks a package. It returns the files, and what was said."""

    def pack(*flags, **options):
        made = buildtool("package", "--json", *flags, **options)
        shutil.rmtree(tmp_path / "unpacked", ignore_errors=True)
        shutil.unpack_archive(made.json["archive"], tmp_path / "unpacked")
        (pack.root,) = (tmp_path / "unpacked").iterdir()
        names = listing(pack.root)
        return {name for name in names if "/" in name and name[:6] != "tests/"}, made.stderr

    return pack


def test_what_an_earlier_build_adds_is_packed_and_named(project, buildtool, packed):
    (project / "Makefile").write_text(
        "app: app.c\n\t$(CC) app.c -o app\n\t$(CC) app.c -o twin\nextra: extra.c\n"
    )
    buildtool("build", "app")
    files, said = packed()
    assert files == {"bin/app", "bin/twin"} and "also packing" not in said
    buildtool("build", "extra")
    files, said = packed()
    assert files == {"bin/app", "bin/twin", "bin/extra"}
    assert "also packing what the default targets do not name: extra;" in said
    write_files(project, {"buildtool.toml": 'make.targets = ["app", "extra"]'})
    assert "also packing" not in packed()[1]


def test_a_library_has_its_soname_and_install_is_only_mentioned(project, packed, tmp_path):
    (project / "Makefile").write_text(f"{LIBRARY}app: app.c\ninstall:\n\ttouch {tmp_path}/ran\n")
    files, said = packed()
    assert files == {"lib/libten.so.2.9", "lib/libten.so.2"}
    assert ctypes.CDLL(packed.root / "lib/libten.so.2").ten() == 10
    assert 'install = "install" under [make]' in said
    assert not (tmp_path / "ran").exists()
    write_files(project, {"buildtool.toml": 'make.targets = ["app"]\ntests.a.command = "./probe"'})
    shutil.rmtree(project / "build")
    files, said = packed()
    assert files == {"bin/app", "bin/probe"} and "also packing" not in said


def test_a_library_without_a_soname_keeps_the_link_that_a_program_uses(project, packed):
    (project / "Makefile").write_text(
        "app:\n\t$(CC) -shared ten.c -o libten.so.1\n\tln -sf libten.so.1 libten.so\n"
        "\t$(CC) app.c -o app -Wl,--no-as-needed -L. -lten '-Wl,-rpath,$$ORIGIN/../lib'\n"
    )
    packed()
    assert subprocess.check_output([packed.root / "bin/app"], env={}) == b"old\n"


@pytest.fixture
def installing(project, tmp_path):
    """A Makefile whose install target the manifest names, and whose prefix is in `system`."""
    (project / "buildtool.toml").write_text('[make]\ninstall = "install"\n')
    (project / "Makefile").write_text(
        f"TOP = {tmp_path}/system\nPREFIX = $(TOP)/local\napp: app.c\n{LIBRARY}install: library\n"
    )
    return project / "Makefile"


def test_the_install_target_fills_the_package_if_asked(installing, packed, tmp_path):
    append(
        installing,
        "\tinstall -D ten.h $(DESTDIR)$(PREFIX)/include/ten.h\n"
        "\tinstall -D libten.so.2.9 $(DESTDIR)$(PREFIX)/lib/libten.so.2.9 > /dev/null\n"
        "\tln -s $(PREFIX)/lib/libten.so.2.9 $(DESTDIR)$(PREFIX)/lib/libten.so\n"
        "\tinstall -D ten.h $(DESTDIR)$(TOP)/etc/ten.conf\n",
    )
    files, said = packed(env={"DESTDIR": tmp_path / "system/destdir"})
    assert files == {"include/ten.h", "lib/libten.so", "lib/libten.so.2", "lib/libten.so.2.9"}
    assert (packed.root / "lib/libten.so").readlink() == Path("libten.so.2.9")
    assert f"nor packed: {tmp_path}/system/etc/ten.conf" in said
    assert not (tmp_path / "system").exists()


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("install -D ten.h $(PREFIX)/ten.h 2>&1", "would write to .*/system/local/ten.h"),
        ("mkdir -p $(DESTDIR)/a && if true; then mkdir $(TOP); fi", "would write to .*/system"),
        ("mkdir -p $(DESTDIR)/a; echo a >$(TOP)", "would write to .*/system"),
        ("sh -c 'mkdir $(TOP)'", "does not use DESTDIR"),
    ],
)
def test_an_install_target_that_ignores_destdir_is_not_run(
    installing, buildtool, tmp_path, recipe, cause
):
    append(installing, f"\t@{recipe}\n")
    request = api.Request(directory=installing.parent, profile="linux-cpu", env=buildtool.env)
    with pytest.raises(UsageError, match=cause):
        api.package(request)
    assert not (tmp_path / "system").exists()


READS = '#include <stdio.h>\nint main(void) { return !fopen("inputs/one", "r"); }'
NEEDS_A_VARIABLE = '#include <stdlib.h>\nint main(void) { return !getenv("MINE"); }'


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("int main(void) { return 1; }", "starts fails in the build folder too"),
        (READS, "/inputs, which is not packed"),
        (NEEDS_A_VARIABLE, "passes in the build folder, so it may need a file or variable"),
    ],
)
def test_a_failure_with_all_libraries_is_not_cured_by_bundling(project, buildtool, source, cause):
    manifest = '[tests.starts]\ncommand = "./app"'
    files = {"Makefile": "app: app.c", "app.c": source, "inputs/one": ""}
    write_files(project, files | {"buildtool.toml": manifest})
    said = buildtool("package", env={"MINE": "1"}, status=1).stderr
    assert cause in said
    assert "--bundle" not in said


def test_the_cure_for_a_library_depends_on_where_it_is(project, buildtool, tmp_path):
    links = "\t$(CC) app.c -o app -Wl,--no-as-needed {} '-Wl,-rpath,$$ORIGIN/../{}'\n"
    (project / "buildtool.toml").write_text('[tests.a]\ncommand = "./app"')
    (project / "Makefile").write_text(
        f"app: library\n{links.format('libten.so.2.9', 'x')}{LIBRARY}"
    )
    assert buildtool("package", "--json").json["passed"] == 1

    outside = shutil.copy(project / "build/linux-cpu/src/libten.so.2.9", tmp_path / "libten.so.2")
    (project / "Makefile").write_text(f"app:\n{links.format(outside, 'lib')}")
    said = buildtool("package", status=1).stderr
    assert "neither packed nor in the system's folders" in said
    assert "--bundle" not in said

    compiler_finds_it = {"LIBRARY_PATH": tmp_path}
    assert "add --bundle" in buildtool("package", env=compiler_finds_it, status=1).stderr
    assert buildtool("package", "--bundle", "--json", env=compiler_finds_it).json["passed"] == 1
