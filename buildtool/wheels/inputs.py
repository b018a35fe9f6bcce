"""Find what a build may read besides its sources: variables, and files elsewhere on the machine."""

from __future__ import annotations

import os
import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from buildtool.files import short_digest

_BUILD_FILE = re.compile(
    r"(?i)(.*/)?((gnu)?makefile[^/]*|cmakelists\.txt|meson\.build|configure)"
    r"|.*\.(mk|make?|cmake|sh|bash|bat|cmd)|.*(setup|build|gen|config|cmake|compile).*\.py"
)
_NOT_OF_THE_BUILD = re.compile(r"\..*|tests?|docs?|examples?|bench\w*|ci")
# How a shell, Make, CMake, cmd.exe and Python read a variable.
_READS = re.compile(
    rb"(?:\$(?:ENV\{|[({])?|\bENV\{|%(?=\w+%)|\bifn?def +"
    rb"|(?:environ|getenv)[\w.]*\s*[(\[]\s*['\"])(\w+)"
)
_NAMES_MODULES = re.compile(
    rb"\bfrom +[\w.]+(?= +import)|\bimport(?:_module)?\b *(?:\([^()]*|.*)|\b\w+\.py\b"
)
_COMPILER_INPUT = re.compile(
    r"(?i)[^.]+|.+\.(h|hh|hpp|hxx|cuh|inc|inl|ipp|tcc|def|c|cc|cpp|cxx|cu|f|f90|pyx|pxd"
    r"|o|obj|a|lib|so[.0-9]*|dll|cmake|pc|mk)"
)
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*["<]([^">\n\0]{1,255})')
_INCLUDER = re.compile(r"(?i).+\.(h|hh|hpp|hxx|cuh|inc|inl|ipp|tcc|c|cc|cpp|cxx|cu)")
_OF_THE_SYSTEM = ("usr", "lib", "lib64", "bin", "etc", "dev", "proc", "sys", "run", "var/run")
_MOST_FILES = 200_000


def _build_files(sources: Path) -> Iterator[bytes]:
    """Yield the text of each build file, and of each Python file that one imports or names."""
    waiting, modules = [], defaultdict[str, list[Path]](list)
    for folder, folders, files in os.walk(sources):
        folders[:] = [name for name in folders if not _NOT_OF_THE_BUILD.fullmatch(name)]
        for path in filter(Path.is_file, (Path(folder, name) for name in files)):
            if _BUILD_FILE.fullmatch(path.relative_to(sources).as_posix()):
                waiting.append(path)
            elif path.suffix == ".py":
                modules[path.parent.name if path.stem == "__init__" else path.stem].append(path)
    for path in waiting:
        yield (text := path.read_bytes())
        for word in re.findall(rb"\w+", b" ".join(_NAMES_MODULES.findall(text))):
            waiting += modules.pop(word.decode(), ())


def variables_read_below(sources: Path) -> set[str]:
    """Name the variables that Makefiles, scripts and CMake files read, at any depth."""
    return {name.decode() for text in _build_files(sources) for name in _READS.findall(text)}


def _included_by(path: str) -> list[str]:
    try:
        found = _INCLUDE.findall(Path(path).read_bytes()) if os.path.isfile(path) else []
    except OSError:
        return []
    return [name.decode("utf-8", "replace") for name in found]


def _with_all_they_include(paths: Iterable[str]) -> set[str]:
    """Follow each `#include` that is a full path, or a path from its own file's folder."""
    waiting, headers = list(paths), set[str]()
    for path in waiting:
        if os.path.isfile(path) and (real := os.path.realpath(path)) not in headers:
            headers.add(real)
            waiting += [os.path.join(os.path.dirname(path), name) for name in _included_by(path)]
    return headers


def headers_elsewhere(sources: Path) -> list[str]:
    """Name the headers that sources include by full paths, and those that these include in turn."""
    files = (os.path.join(folder, n) for folder, _, names in os.walk(sources) for n in names)
    included = (name for file in files if _INCLUDER.fullmatch(file) for name in _included_by(file))
    return sorted(_with_all_they_include(filter(os.path.isabs, included)))


def _paths_in(text: str) -> Iterator[Path]:
    """Yield each full path in a value or a build file, whether or not it has spaces."""
    for separators in ("\n\"';", "\n\"';,=() \t"):
        for piece in set(re.split(f"[{separators}{os.pathsep}]", text)):
            word = re.sub(r"^-(I|L|isystem|include)", "", piece)
            word = os.path.expanduser(word) if word.startswith("~/") else word
            # `//` starts a comment, or the rest of a URL. Windows would look for such a server.
            if os.path.isabs(word) and not word.startswith("//") and os.path.exists(word):
                yield Path(word).resolve()


def _files_below(path: Path, store: Path) -> Iterator[str]:
    if path.is_file():
        yield str(path)
    for folder, folders, files in os.walk(path):
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and name != "site-packages" and Path(folder, name) != store
        ]
        yield from (os.path.join(folder, name) for name in files)


def _state(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def state_of_named_paths(texts: Iterable[str], store: Path) -> str:
    """Return a digest of the headers, sources and libraries at the full paths in these texts.

    It changes when one is edited, added or removed. The system's folders and the store are left
    out. If there are too many files to look at, it is new each time.
    """
    left_out = [store, *(Path("/", name) for name in _OF_THE_SYSTEM)]
    # A path of one part, such as `/include`, is the end of one that the build puts together.
    named = {
        path
        for text in texts
        for path in _paths_in(text)
        if len(path.parts) > 2 and not any(map(path.is_relative_to, left_out))
    }
    files = list(islice((f for path in named for f in _files_below(path, store)), _MOST_FILES))
    if len(files) == _MOST_FILES:
        return uuid.uuid4().hex
    inputs = {file for file in files if _COMPILER_INPUT.fullmatch(os.path.basename(file))}
    inputs |= {str(path) for path in named if path.is_file()}
    inputs |= _with_all_they_include(filter(_INCLUDER.fullmatch, inputs))
    return short_digest(repr([(file, _state(file)) for file in sorted(inputs)]))
