"""A manifest's tests do not push out `make check` in silence."""

from tests.support.tools import append, linux_only, need


@linux_only
def test_the_warning_and_its_cure(tmp_path, buildtool):
    need("make")
    (tmp_path / "Makefile").write_text("all:\n\ttrue\ncheck:\n\tfalse\n")
    warning = "`make check` was not run"
    assert warning not in buildtool("test", status=1).stderr
    (manifest := tmp_path / "buildtool.toml").write_text('[tests.mine]\ncommand = ["true"]\n')
    assert warning in buildtool("test").stderr
    append(manifest, '[tests.check]\nmake = "check"')
    assert warning not in buildtool("test", status=1).stderr
