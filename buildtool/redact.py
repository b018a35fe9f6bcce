"""Keep secrets out of everything that is printed or stored."""

from __future__ import annotations

import os
import re
from functools import lru_cache

MASK = "***"
_SECRET_WORDS = r"token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key|credentials?"
_SECRET_NAME = rf"(?i)(?:^|[_.-])(?:{_SECRET_WORDS}|pat)(?:$|[_.-])"
_URL_USER = r"(?<=://)[^/\s]+(?=@)"
_URL_QUERY = rf"(?i)([?&][\w.-]{{0,40}}(?:{_SECRET_WORDS}|sig|signature)=)[^&\s'\"]+"
_HEADER = r"(?i)(authorization: *(?:basic|bearer|token) +)\S+"
# A shorter value is more likely a switch, and masking it would garble ordinary text.
_SHORTEST_SECRET = 8

_registered: set[str] = set()


def is_secret_name(name: str) -> bool:
    """Whether a variable of this name is expected to hold a secret."""
    return re.search(_SECRET_NAME, name) is not None


def register(secret: str) -> None:
    """Mask this value from now on, wherever it appears."""
    if len(secret) >= _SHORTEST_SECRET:
        _registered.add(secret)


@lru_cache(maxsize=1)
def _environment_secrets() -> frozenset[str]:
    return frozenset(
        value
        for name, value in os.environ.items()
        if len(value) >= _SHORTEST_SECRET and is_secret_name(name) and not os.path.exists(value)
    )


def redact(text: str) -> str:
    """Mask credentials in URLs and headers, and the values of secret variables."""
    for secret in sorted(_environment_secrets() | _registered, key=len, reverse=True):
        text = text.replace(secret, MASK)
    if "://" in text:
        text = re.sub(_URL_USER, lambda user: "git" if user[0] == "git" else MASK, text)
        text = re.sub(_URL_QUERY, rf"\g<1>{MASK}", text)
    if "uthorization" in text or "AUTHORIZATION" in text:
        text = re.sub(_HEADER, rf"\g<1>{MASK}", text)
    return text
