"""An archive never writes outside its folder."""

import os
from tarfile import LNKTYPE, SYMTYPE

import pytest

from buildtool.errors import BuildtoolError
from buildtool.sdk import catalog
from buildtool.sdk.archives import entries, unpack
from buildtool.sdk.packages import Layout
from tests.sdk.mirror import conda_package, tarred, zipped
from tests.support.tools import posix_only

AS_IS = Layout("as-is", (("(.+)", r"\1"),))


@pytest.fixture
def unpacked(tmp_path):
    def unpacked(name, content, layout=AS_IS):
        (tmp_path / name).write_bytes(content)
        unpack(name, entries(tmp_path / name), layout, tmp_path / "in" / "side")
        return tmp_path / "in" / "side"

    return unpacked


@pytest.mark.parametrize("name", ["../out", "a/../../out", "{top}/out", "..\\out", "C:/out"])
@pytest.mark.parametrize("kind", ["a.whl", "a.conda", "a.tar.bz2"])
def test_a_name_that_leaves(unpacked, tmp_path, name, kind):
    members = [(name.format(top=tmp_path), b"x")]
    content = {
        "a.whl": zipped(dict(members)),
        "a.conda": conda_package(members),
        "a.tar.bz2": tarred(members, "w:bz2"),
    }
    with pytest.raises(BuildtoolError, match="points outside its folder"):
        unpacked(kind, content[kind])
    assert not list(tmp_path.rglob("out"))


@posix_only
@pytest.mark.parametrize(
    "members",
    [
        [("up", SYMTYPE, ".."), ("up/out", b"x")],
        [("top", SYMTYPE, "{top}"), ("top/out", b"x")],
        [("out", LNKTYPE, "../../a.conda")],
        [("d/f", b""), ("a/b/l", SYMTYPE, "../../d"), ("a/b/l/out", SYMTYPE, "../../../d/f")],
    ],
)
def test_a_link_that_leaves(unpacked, tmp_path, members):
    members = [
        tuple(f.format(top=tmp_path) if isinstance(f, str) else f for f in m) for m in members
    ]
    with pytest.raises(BuildtoolError, match="points outside its folder"):
        unpacked("a.conda", conda_package(members))
    assert not list(tmp_path.rglob("out"))


@posix_only
def test_links_follow_their_targets_to_the_new_place(unpacked):
    members = [
        ("targets/t/lib/liba.so.1", SYMTYPE, "liba.so.1.2"),
        ("targets/t/lib/liba.so.1.2", b"real"),
        ("bin/tool", b"tool"),
        ("bin/same", LNKTYPE, "bin/tool"),
        ("bin/dropped", SYMTYPE, "../share/x"),
    ]
    folder = unpacked("a.conda", conda_package(members), catalog.layouts()["nvidia-conda"])
    assert os.readlink(folder / "runtime/liba.so.1") == "liba.so.1.2"
    assert (folder / "bin/same").read_bytes() == b"tool"
    assert os.access(folder / "bin/tool", os.X_OK)
    assert not os.path.lexists(folder / "bin/dropped")


@pytest.mark.parametrize(
    "content",
    [b"text", zipped({"pkg-x.tar.zst": b"text"}), conda_package([("a", LNKTYPE, "absent")])],
    ids=["not zip", "not zstd", "link to nothing"],
)
def test_a_damaged_archive_is_named(unpacked, content):
    with pytest.raises(BuildtoolError, match=r"a\.conda: cannot be unpacked"):
        unpacked("a.conda", content)


def test_the_prefixed_openblas_gains_the_usual_names(unpacked):
    header = "float  scipy_cblas_sasum (int n);\n * scipy_openblas_cancel() in a comment\n"
    content = zipped({"scipy_openblas32/include/cblas.h": header})
    folder = unpacked("a.whl", content, catalog.layouts()["openblas-wheel"])
    assert (folder / "include/cblas.h").read_text() == (
        f"#define cblas_sasum scipy_cblas_sasum\n{header}"
    )
