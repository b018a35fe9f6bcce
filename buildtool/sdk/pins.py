"""The format of pins, which the catalog and a project's `buildtool.lock` share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from buildtool.errors import UsageError
from buildtool.files import read_text
from buildtool.sdk.packages import Layout, Package

LOCK_NAME = "buildtool.lock"
_VERSION = 1
_LARGEST = 4 << 20
_CURE = f"restore the file, or run `buildtool lock --update` to write a new {LOCK_NAME}"
_WORD = r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,99}"
_FILE = r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,199}"
_SHAPES = {
    "cuda": r"(\d{1,3}\.\d{1,3})?",
    "file": rf"{_FILE}\.whl|{_WORD}/{_FILE}\.(conda|tar\.bz2)",
    "sha256": r"[0-9a-fA-F]{64}",
}

# A platform, a CUDA release or "", and a part.
Key = tuple[str, str, str]


class Pin(NamedTuple):
    """The archives of one part on one platform. `cuda` is empty for a part that needs none."""

    platform: str
    cuda: str
    part: str
    version: str
    packages: tuple[Package, ...]

    @property
    def key(self) -> Key:
        return self.platform, self.cuda, self.part


def _text(table: Mapping[str, Any], key: str) -> str:
    value = table.get(key, "")
    if not isinstance(value, str) or not re.fullmatch(_SHAPES.get(key, _WORD), value):
        raise ValueError(f"'{key}' is {f'not valid: {value!r:.80}' if value else 'missing'}")
    return value


def _size(table: Mapping[str, Any], key: str) -> int:
    value = table.get(key)
    if type(value) is not int or value < 0:
        raise ValueError(f"'{key}' must be a number of bytes")
    return value


def _tables(table: Mapping[str, Any], key: str) -> list[Mapping[str, Any]]:
    value = table.get(key, [])
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError(f"'{key}' must be a list of tables")
    return value


def _allow(table: Mapping[str, Any], *keys: str) -> None:
    for key in sorted(table.keys() - set(keys)):
        raise ValueError(f"unknown key {key!r:.80}")


def _package(table: Mapping[str, Any], layouts: Mapping[str, Layout]) -> Package:
    _allow(table, "name", "version", "file", "sha256", "size", "unpacked", "layout")
    layout = _text(table, "layout")
    if layout not in layouts:
        raise ValueError(f"this version of buildtool has no layout '{layout}'")
    name, version, file, sha256 = (_text(table, k) for k in ("name", "version", "file", "sha256"))
    sizes = _size(table, "size"), _size(table, "unpacked")
    return Package(name, version, file, sha256.lower(), *sizes, layouts[layout])


def _pin(table: Mapping[str, Any], layouts: Mapping[str, Layout]) -> Pin:
    _allow(table, "platform", "cuda", "part", "version", "packages")
    platform, cuda, part, version = (
        _text(table, key) for key in ("platform", "cuda", "part", "version")
    )
    packages = tuple(_package(package, layouts) for package in _tables(table, "packages"))
    return Pin(platform, cuda, part, version, packages)


def read_pins(
    path: Path, layouts: Mapping[str, Layout], fault: Callable[[Pin], str] = lambda _: ""
) -> dict[Key, Pin]:
    """`fault` says what is wrong with a pin that is well formed, if anything is."""
    import tomllib

    pins: dict[Key, Pin] = {}
    where = ""
    try:
        document = tomllib.loads(read_text(path, _LARGEST))
        version = document.get("version")
        if type(version) is int and version > _VERSION:
            raise UsageError(
                f"{path}: its format is version {version}, and this buildtool reads {_VERSION}",
                "upgrade buildtool",
            )
        if version != _VERSION or set(document) - {"version", "pin"}:
            raise ValueError(f"expected only 'version = {_VERSION}' and [[pin]] tables")
        for number, table in enumerate(_tables(document, "pin"), 1):
            where = f"pin {number}: "
            pin = _pin(table, layouts)
            if problem := fault(pin):
                raise ValueError(problem)
            if pins.setdefault(pin.key, pin) != pin:
                raise ValueError(f"{pin.part} is pinned twice for {pin.platform}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {where}{error}", _CURE) from None
    return pins


def pins_text(pins: Iterable[Pin], written_by: str) -> str:
    """The stored form. Every text in a pin is a plain word, so none needs escaping."""
    lines = [f"# Written by {written_by}.", f"version = {_VERSION}"]
    for pin in sorted(pins, key=lambda pin: pin.key):
        lines += ["", "[[pin]]", f'platform = "{pin.platform}"']
        lines += [f'cuda = "{pin.cuda}"'] if pin.cuda else []
        lines += [f'part = "{pin.part}"', f'version = "{pin.version}"', "packages = ["]
        lines += [
            f'  {{ name = "{p.name}", version = "{p.version}", file = "{p.file}", '
            f'sha256 = "{p.sha256}", size = {p.size}, unpacked = {p.unpacked_size}, '
            f'layout = "{p.layout.name}" }},'
            for p in pin.packages
        ]
        lines.append("]")
    return "\n".join(lines) + "\n"
