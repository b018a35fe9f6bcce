"""Find the archive for a name and a version, in the user's package indexes or on conda-forge."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

import zstandard

from buildtool.download import NotFoundError
from buildtool.download.network import TransientError, with_retries
from buildtool.download.transport import read_some, request
from buildtool.errors import MissingError
from buildtool.host.index import conda_channel
from buildtool.redact import redact
from buildtool.sdk.sources import Address, AddressFinder

_WHEEL_TAGS = {
    "linux-x86_64": r"(many)?linux.*x86_64",
    "linux-aarch64": r"(many)?linux.*aarch64",
    "macos-x86_64": r"macosx.*(x86_64|universal2)",
    "macos-aarch64": r"macosx.*(arm64|universal2)",
    "windows-x86_64": r"win_amd64",
    "windows-aarch64": r"win_arm64",
}
CONDA_SUBDIRS = {
    "linux-x86_64": "linux-64",
    "linux-aarch64": "linux-aarch64",
    "macos-x86_64": "osx-64",
    "macos-aarch64": "osx-arm64",
    "windows-x86_64": "win-64",
    "windows-aarch64": "win-arm64",
}
_LARGEST_RECORD = 1 << 16


class Found(NamedTuple):
    """This is one archive that an index or a channel lists."""

    name: str
    version: str
    file: str  # for a conda package, this starts with its channel's subfolder
    address: Address
    depends: tuple[str, ...] = ()  # what a conda package requires
    build: tuple[int, str] = (0, "")  # a conda package's build number and build string


def version_key(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,18}", version)]


def wheels_of(finder: AddressFinder, name: str) -> list[Found]:
    """List a project's wheels in all the indexes. Raises an error if none of them answers."""
    problems: list[str] = []
    project = re.sub(r"[-_.]+", "-", name).lower()
    spelling = project.replace("-", "[-_.]+")
    listings = list(finder.listings(project, problems))
    found = [
        Found(project, match[1], file, address)
        for files in listings
        for file, address in files.items()
        if (match := re.fullmatch(rf"(?i){spelling}-([^-]+)-.+\.whl", file))
    ]
    if not found and finder.offline:
        raise MissingError(f"--offline forbids looking up {name}", "run `buildtool lock` online")
    if not found:
        is_absent = any("does not list it" in line or " 404" in line for line in problems)
        raise (NotFoundError if is_absent else MissingError)(
            "\n  ".join([f"no package index has a wheel of {name}", *problems]),
            "check the name, and the index in `pip config list`",
        )
    return found


def wheel_for(wheels: Collection[Found], version: str, platform: str) -> Found | None:
    """Choose the wheel of one version for a platform. Its Python's version does not matter."""
    pattern = rf".*-({_WHEEL_TAGS[platform]}|any)\.whl"
    fitting = [w for w in wheels if w.version == version and re.fullmatch(pattern, w.file)]
    return min(
        fitting,
        key=lambda w: ("-py3-none-" not in w.file, "-cp312-" not in w.file, not w.address.size),
        default=None,
    )


def _records(address: Address, pattern: re.Pattern[bytes]) -> dict[bytes, bytes]:
    """Pick records out of a channel's list while it arrives. The whole is hundreds of megabytes."""
    records, text = dict[bytes, bytes](), b""
    packed = zstandard.ZstdDecompressor().decompressobj() if address.url.endswith(".zst") else None
    with request(address.url, address.network) as response:
        while chunk := read_some(response, 1 << 18):
            text = text[-_LARGEST_RECORD:] + (packed.decompress(chunk) if packed else chunk)
            records |= dict(pattern.findall(text))
    if not (packed.eof if packed else text.rstrip().endswith(b"}")):
        raise TransientError("the list of packages is cut short")
    return records


def _listed(finder: AddressFinder, subdir: str, names: Collection[str]) -> Iterator[Found]:
    words = "|".join(map(re.escape, names))
    file = rf"(?:{words})-[^-\"]+-[^-\"]+\.(?:conda|tar\.bz2)"
    pattern = re.compile(rf'"({file})":\s*(\{{(?:[^{{}}]|\{{[^{{}}]*\}})*+\}})'.encode())
    urls, network = conda_channel(finder.env)
    if finder.offline and not (urls := tuple(url for url in urls if url.startswith("file:"))):
        raise MissingError("--offline forbids asking conda-forge", "run `buildtool lock` online")
    for url, name in ((url, name) for url in urls for name in ("json.zst", "json")):
        listing = Address(f"{url}/{subdir}/repodata.{name}", network)
        try:
            attempt = partial(_records, listing, pattern)
            found = with_retries(attempt, listing.url, network, finder.reporter)
            records = {file.decode(): json.loads(text) for file, text in found.items()}
        except NotFoundError:
            continue
        except (zstandard.ZstdError, ValueError):
            raise MissingError(
                redact(f"{listing.url} is not a list of conda packages"), "check the channel"
            ) from None
        for file, record in records.items():
            sums = str(record.get("sha256") or ""), int(record.get("size", 0))
            package, version, build = file.rsplit("-", 2)
            yield Found(
                package,
                version,
                f"{subdir}/{file}",
                Address(f"{url}/{subdir}/{file}", network, *sums),
                tuple(record.get("depends", ())),
                (int(record.get("build_number", 0)), build.partition(".")[0]),
            )
        return


def conda_packages(finder: AddressFinder, names: Collection[str], platform: str) -> list[Found]:
    """List conda-forge's packages of these names that a platform can use."""
    subdirs = (CONDA_SUBDIRS[platform], "noarch")
    return [found for subdir in subdirs for found in _listed(finder, subdir, names)]


def newest_build(packages: Collection[Found], spec: str) -> Found | None:
    """Choose a conda package by `NAME=VERSION`, or by `NAME=VERSION=BUILD` with wildcards."""
    name, version, build, *_ = (*re.split("=+", spec), "*")
    fitting = [p for p in packages if (p.name, p.version) == (name, version)]
    fitting = [package for package in fitting if fnmatchcase(package.build[1], build)]
    return max(fitting, key=lambda p: (p.build[0], p.file.endswith(".conda")), default=None)
