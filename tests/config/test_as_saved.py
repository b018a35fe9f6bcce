"""Manifests and profiles as editors, shells and web pages leave them."""

import re
from pathlib import Path

import pytest

from tests.support.tools import linux_only

SETTINGS = """[settings]
build-type = "debug"
"cuda.arch" = "80,90"
preset = ""
compiler = "zoë++"
"""
FILES = {
    "buildtool.toml": f"version = 1\n\n{SETTINGS}",
    "pyproject.toml": f'[project]\nname = "p"\n\n{SETTINGS.replace("[", "[tool.buildtool.")}',
    "profiles/mine.toml": f'extends = "linux-cpu"\n\n{SETTINGS}',
}
SAME = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "two boms": lambda text: f"\ufeff{text}".encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "cr crlf": lambda text: text.replace("\n", "\r\r\n").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "utf-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "no last newline": lambda text: text.rstrip().encode(),
    "indented and padded": lambda text: re.sub("(?m)^(.*)$", "\t\\1  ", text).encode(),
    "capitals": lambda text: text.replace("debug", "DEBUG").replace("linux", "Linux").encode(),
    "spaces in values": lambda text: re.sub('= "(.*)"', '= " \\1\u00a0"', text).encode(),
}
REFUSED = {
    "is not UTF-8 text": lambda text: text.encode("cp1252"),
    "curly quotes": lambda text: text.replace('"debug"', "\u201cdebug\u201d").encode(),
    "non-breaking space": lambda text: text.replace("type =", "type\u00a0=").encode(),
    "Markdown fence": lambda text: f"```toml\n{text}```\n".encode(),
    "did you mean 'debug'": lambda text: text.replace("debug", "debug.").encode(),
}


def save(project, name, content):
    (project / name).parent.mkdir(exist_ok=True)
    (project / name).write_bytes(content)
    return "mine" if str(name).startswith("profiles") else "linux-cpu"


def assert_understood(session):
    values = [session.settings[key].value for key in ("build-type", "cuda.arch", "compiler")]
    assert values == ["debug", ("80", "90"), "zoë++"]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("form", SAME)
def test_the_same_as_a_clean_file(resolve, project, name, form):
    assert_understood(resolve(profile=save(project, name, SAME[form](FILES[name]))))


@pytest.mark.parametrize("name", FILES)
def test_a_name_in_capitals(resolve, project, name):
    shouted = Path(name).with_name(Path(name).name.upper())
    assert_understood(resolve(profile=save(project, shouted, FILES[name].encode())))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("cause", REFUSED)
def test_refused_with_the_cause(refusal, project, name, cause):
    message = refusal(profile=save(project, name, REFUSED[cause](FILES[name])))
    assert message.startswith(str(project / name)) and cause in message


def test_notepads_added_ending_is_named(refusal):
    assert "an editor added '.txt'" in refusal({"buildtool.toml.txt": ""})


def test_a_command_copied_from_a_web_page(resolve):
    manifest = resolve({"buildtool.toml": "tests.a.command = 'app\u00a0-v'"}).project.manifest
    assert manifest.tests["a"].command == ("app", "-v")


@linux_only
def test_text_that_the_locale_cannot_pass_on_is_named(hello, buildtool):
    (hello / "buildtool.toml").write_text("defines.GREETING = 'Zoë'", encoding="utf-8")
    env = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
    assert "set PYTHONUTF8=1" in buildtool("build", env=env, status=3).stderr
