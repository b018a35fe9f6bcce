"""Reach the git commands that a build starts, through the environment alone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from buildtool import redact
from buildtool.errors import UsageError

TOKEN_VARIABLE = "BUILDTOOL_GIT_TOKEN"
_ENTRY = r"(?P<host>[A-Za-z0-9][A-Za-z0-9.-]*)(?P<port>:[0-9]+)?=(?:(?P<user>[^:]+):)?(?P<token>.+)"
# GitHub asks for this name, and GitLab takes any.
_DEFAULT_USER = "x-access-token"


def _settings(tokens: str) -> Iterator[tuple[str, str]]:
    import base64

    for entry in filter(None, re.split(r"[,\s]+", tokens)):
        match = re.fullmatch(_ENTRY, entry)
        if match is None or not match["token"].strip("="):
            raise UsageError(
                f"environment {TOKEN_VARIABLE}: an entry lacks its host or its token",
                "write HOST=TOKEN or HOST=USER:TOKEN, with commas between hosts",
            )
        login = f"{match['user'] or _DEFAULT_USER}:{match['token']}"
        encoded = base64.b64encode(login.encode("utf-8", "surrogateescape")).decode()
        redact.register(match["token"])
        redact.register(encoded)
        host, address = match["host"], f"https://{match['host']}{match['port'] or ''}/"
        yield f"http.{address}.extraHeader", f"Authorization: Basic {encoded}"
        for spelling in (f"git@{host}:", f"git@{host}:/", f"ssh://git@{host}/"):
            yield f"url.{address}.insteadOf", spelling


def network_variables(env: Mapping[str, str], offline: bool) -> dict[str, str]:
    """What to add to a step's environment. It holds secrets, so it is never stored."""
    # A step has no terminal, so a question for a password could only hang.
    added = {"GIT_TERMINAL_PROMPT": "0"}
    if offline:
        added |= {"BUILDTOOL_OFFLINE": "1", "GIT_ALLOW_PROTOCOL": "file"}
    if tokens := env.get(TOKEN_VARIABLE, "").strip():
        count = env.get("GIT_CONFIG_COUNT", "")
        first = int(count) if count.isdecimal() else 0
        for place, (key, value) in enumerate(_settings(tokens), first):
            added |= {f"GIT_CONFIG_KEY_{place}": key, f"GIT_CONFIG_VALUE_{place}": value}
            added["GIT_CONFIG_COUNT"] = str(place + 1)
    return added
