"""What a tree gets only on first use, and the files that stand for it until then.

A shared library has its stub, which is all that linking needs. A static library has a placeholder,
so that CMake finds it. A tool has a script in `bin`, which fetches it and then starts it. The
scripts call a small Python file, which calls `first_use_helper.py`.
"""

from __future__ import annotations

import json
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from buildtool.files import write_atomic
from buildtool.sdk import catalog
from buildtool.sdk.contents import read_contents
from buildtool.sdk.model import PlannedPart
from buildtool.sdk.pins import Pin, pins_text, read_pins

FOLDER = "first-use"
HELPER = "first-use.py"
# In a build, these name the Python and the helper that the scripts are to call.
PYTHON_VARIABLE = "BUILDTOOL_FIRST_USE_PYTHON"
HELPER_VARIABLE = "BUILDTOOL_FIRST_USE_HELPER"
# Each of these files has a line for each word by which a link asks for something that is lacking.
ARCHIVE_WORDS = f"{FOLDER}/static-libraries.txt"
LIBRARY_WORDS = f"{FOLDER}/shared-libraries.txt"
_RECORD, _PINS = f"{FOLDER}/deferred.json", f"{FOLDER}/deferred.lock"
# To GNU's linkers this is a script, and so a link that goes around our own fails with the name.
_PLACEHOLDER = b"/* buildtool fetches this library on first use. */\n"
_USUAL_PROGRAMS = "PATH=$PATH:/usr/bin:/bin"


class Deferred(NamedTuple):
    """This names the part that has each file which a tree may lack."""

    root: Path
    libraries: Mapping[str, str] = {}  # by the name under which a program loads it
    archives: Mapping[str, str] = {}  # by its place in the tree
    tools: Mapping[str, str] = {}  # by the program's name

    def pins(self) -> dict[str, Pin]:
        path = self.root / _PINS
        found = read_pins(path, catalog.layouts()).values() if path.is_file() else ()
        return {pin.part: pin for pin in found}

    def lacking_libraries(self) -> dict[str, str]:
        runtime = self.root / "runtime"
        return {file: p for file, p in self.libraries.items() if not (runtime / file).exists()}

    def lacking_archives(self) -> dict[str, str]:
        """The part of each static library that is still a placeholder, by its file's name."""
        places = (place for place in self.archives if is_placeholder(self.root / place))
        return {place.rpartition("/")[2]: self.archives[place] for place in places}

    def archive_words(self) -> dict[str, str]:
        """The part that each word on a linker's command line calls for."""
        words = self.lacking_archives()
        for file, part in list(words.items()):
            name = file.removeprefix("lib").removesuffix(".a")
            if not (self.root / f"lib/stubs/lib{name}.so").exists():
                words[f"-l{name}"] = part
        return words

    def write_words(self) -> None:
        stems = [file.partition(".so")[0] for file in self.lacking_libraries()]
        libraries = [word for stem in stems for word in (f"{stem}.so", f"-l{stem[3:]}")]
        for place, words in ((LIBRARY_WORDS, libraries), (ARCHIVE_WORDS, self.archive_words())):
            write_atomic(self.root / place, "".join(f"{word}\n" for word in words))


def read_deferred(root: Path) -> Deferred:
    """Read what a tree defers. That is nothing if it has no such record."""
    try:
        return Deferred(root, **json.loads((root / _RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return Deferred(root)


def is_placeholder(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(_PLACEHOLDER)) == _PLACEHOLDER
    except OSError:
        return False


def helper_text(tree: str, fetches_libraries: bool) -> str:
    """The Python file that scripts call. `tree` is an expression for the tree's folder."""
    ours = str(Path(__file__).parents[2])
    # The first folder is wherever this process happened to be started.
    folders = [p for n, p in enumerate(sys.path) if os.path.isabs(p) and (n or p == ours)]
    if ours not in folders:
        # pip imports a project's own backend through a hook, and leaves `sys.path` as it is.
        folders.insert(0, ours)
    return (
        "# Written by buildtool.\nimport os\nimport sys\n\n"
        f"sys.path[:] = {folders!a}\nfrom buildtool.sdk.first_use_helper import main\n\n"
        f"sys.exit(main({tree}, {fetches_libraries}, sys.argv[1:]))\n"
    )


def _script(body: str) -> str:
    """A script in `bin`, where `$tree` is the tree and `fetch` calls the helper."""
    return f"""#!/bin/sh
# Written by buildtool.
tree=$({_USUAL_PROGRAMS}; readlink -f "$0") && tree=${{tree%/bin/*}}
python=${{{PYTHON_VARIABLE}:-}}
[ -n "$python" ] || python={shlex.quote(sys.executable)}
fetch() {{ "$python" -I "${{{HELPER_VARIABLE}:-$tree/{FOLDER}/{HELPER}}}" "$@" </dev/null >&2; }}
{body}
"""


def _tool_script(name: str, place: str) -> str:
    # cuobjdump looks for nvdisasm on PATH.
    return _script(
        f'[ -x "$tree/{place}" ] || fetch tool "$tree" {name} || exit\n'
        f'PATH=$PATH:$tree/bin exec "$tree/{place}" "$@"'
    )


def _windows_tool_script(name: str) -> str:
    """Windows prefers an `.exe` to a `.cmd`, so this runs only until the tool is there."""
    fetch = f'"%{PYTHON_VARIABLE}%" -I "%{HELPER_VARIABLE}%" tool "%~dp0.." {name}'
    # Wine's cmd runs what follows `||` even after a success.
    return f'@{fetch}\r\n@if errorlevel 1 exit /b 1\r\n@"%~dp0{name}.exe" %*\r\n'


def names_any(word_files: str) -> str:
    """A shell condition: that the arguments, or a file of more arguments, hold a listed word."""
    lines = 'for word do case $word in @*) cat "${word#@}" ;; *) printf \'%s\\n\' "$word" ;; esac'
    return f"({_USUAL_PROGRAMS}; {lines}; done 2>/dev/null | grep -qF {word_files})"


def _device_linker_script() -> str:
    asks = names_any(f'-f "$tree/{ARCHIVE_WORDS}" $more')
    return _script(
        'more="-e --options-file -e -optf"\n'
        '[ -e "$tree/runtime/libnvvm.so.4" ] || more="$more -e -dlto -e -lto -e --link-time-opt"\n'
        f'if {asks}; then\n  fetch device-link "$tree" "$@" || exit\nfi\n'
        'exec "$tree/bin/nvlink-real" "$@"'
    )


def _write_script(root: Path, place: str, text: str) -> str:
    write_atomic(root / place, text)
    (root / place).chmod(0o755)
    return place


def _scripts(root: Path, parts: list[PlannedPart], windows: bool) -> Iterator[str]:
    for part in parts:
        for name, place in catalog.parts()[part.name].tools.items():
            if windows:
                yield _write_script(root, f"bin/{name}.cmd", _windows_tool_script(name))
            else:
                yield _write_script(root, f"bin/{name}", _tool_script(name, place))
    if (root / "bin/nvlink-real").exists():
        yield _write_script(root, "bin/nvlink", _device_linker_script())


def write_deferred(root: Path, parts: list[PlannedPart], lacking: list[Pin]) -> list[str]:
    """Give a new tree the stand-ins for its fetched `parts`, of which some pins are `lacking`.

    Returns the places of the files that will never change.
    """
    windows = any(part.pin and part.pin.platform.startswith("windows") for part in parts)
    deferred = Deferred(
        root,
        {library.file: p.name for p in parts if p.pin in lacking for library in p.libraries},
        {place: pin.part for pin in lacking for place in read_contents(pin).archives},
        {name: pin.part for pin in lacking for name in catalog.parts()[pin.part].tools},
    )
    for place in deferred.archives:
        if not os.path.lexists(root / place):
            name = place.rpartition("/")[2].encode()
            write_atomic(root / place, _PLACEHOLDER + b"INPUT(not-fetched-yet/%s)\n" % name)
    made = list(_scripts(root, parts, windows))
    if lacking or made:
        tree = "os.path.dirname(os.path.dirname(__file__))"
        fields = {key: value for key, value in deferred._asdict().items() if key != "root"}
        texts = {
            _RECORD: json.dumps(fields),
            _PINS: pins_text(lacking, "buildtool"),
            f"{FOLDER}/{HELPER}": helper_text(tree, fetches_libraries=False),
        }
        for place, text in texts.items():
            write_atomic(root / place, text)
        deferred.write_words()
        made += texts
    return made
