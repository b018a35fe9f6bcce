"""One request over HTTP, HTTPS or `file:`. Imported late, since `ssl` and `urllib` are slow."""

from __future__ import annotations

import base64
import http.client
import netrc
import os
import re
import socket
import ssl
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

from buildtool import __version__
from buildtool.download.network import Network, NotFoundError, Response, TransientError
from buildtool.errors import BuildtoolError, MissingError, UsageError
from buildtool.redact import redact, register

_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 10
_PASSING = (408, 425, 429, 500, 502, 503, 504)
_RANGE_NOT_SATISFIABLE = 416
# That is slow, and threads that start together would each do it.
_LOADING_CERTIFICATES = threading.Lock()


def local_path(url: str) -> Path | None:
    """The file that a `file:` address names, or None for any other address."""
    parts = _split(url)
    if parts.scheme != "file":
        return None
    host = "" if parts.netloc in ("", "localhost") else f"//{parts.netloc}"
    return Path(urllib.request.url2pathname(host + parts.path))


def read_some(body: BinaryIO, count: int) -> bytes:
    """Up to `count` bytes of an answer; none at its end."""
    try:
        return body.read(count)
    except (OSError, http.client.HTTPException) as error:
        raise TransientError(f"the connection broke ({error})") from None


@contextmanager
def request(
    url: str,
    network: Network,
    *,
    start: int = 0,
    end: int | None = None,
    headers: Mapping[str, str] | None = None,
) -> Iterator[Response]:
    """Ask for `url` from byte `start` up to `end`. The server may send all of it instead."""
    if path := local_path(url):
        response = _open_file(url, path, start)
    else:
        sent = {"User-Agent": f"buildtool/{__version__}", **(headers or {})}
        if start or end is not None:
            sent["Range"] = f"bytes={start}-{'' if end is None else end - 1}"
        response = _open_http(url, network, sent)
    with response.body:
        yield response


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        if parts.scheme == "file" or (
            parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        ):
            return parts
    except ValueError:
        pass
    raise UsageError(
        redact(f"'{url}' is not an address that can be downloaded"),
        "write it as https://HOST/PATH, http://HOST/PATH or file:///PATH",
    )


def _open_file(url: str, path: Path, start: int) -> Response:
    try:
        body = path.open("rb")
    except OSError as error:
        raise NotFoundError(f"{path}: {error.strerror}", "check the path") from None
    body.seek(start)
    return Response(url, body, "", True, start, os.fstat(body.fileno()).st_size)


def _open_http(url: str, network: Network, headers: dict[str, str]) -> Response:
    first = parts = _split(url)
    authorization = headers.pop("Authorization", None) or _basic_authorization(first)
    for _ in range(_MOST_REDIRECTS):
        # Credentials go only to the server that they were given for.
        own = authorization if origin(parts) == origin(first) else _basic_authorization(parts)
        answer = _send(parts, network, {**headers, **({"Authorization": own} if own else {})})
        if answer.status in (200, 206):
            return _response(_without_user(parts), answer)
        answer.close()
        if answer.status == _RANGE_NOT_SATISFIABLE and headers.pop("Range", None):
            continue
        if answer.status not in _REDIRECTS:
            raise _status_error(url, answer)
        parts = _split(urljoin(_without_user(parts), answer.headers.get("Location", "")))
        if parts.scheme == "file":
            raise MissingError(redact(f"{url} redirects to a local file"), "check the server")
    raise MissingError(redact(f"{url} redirects in a circle"), "check the address and the proxy")


def origin(parts: SplitResult) -> tuple[str, str | None, int | None]:
    """What two addresses must share to be the same server."""
    return parts.scheme, parts.hostname, parts.port


def _without_user(parts: SplitResult) -> str:
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()


def _basic_authorization(parts: SplitResult) -> str | None:
    if parts.username is not None:
        user, password = unquote(parts.username), unquote(parts.password or "")
    elif login := _netrc_login(parts.hostname or ""):
        user, _, password = login
    else:
        return None
    register(password or user)
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _netrc_login(host: str) -> tuple[str, str, str] | None:
    for name in filter(None, (os.environ.get("NETRC"), "~/.netrc", "~/_netrc")):
        path = os.path.expanduser(name)
        try:
            return netrc.netrc(path).authenticators(host)
        except OSError:
            continue
        except netrc.NetrcParseError as error:
            # The parser's own message quotes the file, which may be a password.
            raise UsageError(
                f"{path}: line {error.lineno} cannot be understood",
                "write entries as: machine HOST login USER password SECRET",
            ) from None
    return None


@cache
def _tls(network: Network, verify: bool) -> ssl.SSLContext:
    source = network.certificates
    try:
        if source and os.path.isdir(source):
            context = ssl.create_default_context(capath=source)
        else:
            context = ssl.create_default_context(cafile=source)
        if source := network.client_certificate:
            context.load_cert_chain(source)
    except OSError as error:
        raise UsageError(
            f"{source}: cannot be loaded as certificates: {error.strerror}",
            "point the setting (pip's cert or client-cert, REQUESTS_CA_BUNDLE) at a PEM file",
        ) from None
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def _send(parts: SplitResult, network: Network, headers: Mapping[str, str]) -> Any:
    url = _without_user(parts)
    proxies = dict.fromkeys(("http", "https"), network.proxy) if network.proxy else None
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler(proxies))
    opener.add_handler(urllib.request.HTTPHandler())
    if parts.scheme == "https" or "https:" in str(proxies or urllib.request.getproxies()):
        trusted = {parts.hostname, f"{parts.hostname}:{parts.port}"} & set(network.trusted_hosts)
        with _LOADING_CERTIFICATES:
            context = _tls(network, not trusted)
        opener.add_handler(urllib.request.HTTPSHandler(context=context))
    opener.add_handler(urllib.request.UnknownHandler())
    try:
        return opener.open(
            urllib.request.Request(url.replace(" ", "%20"), headers=dict(headers)),
            timeout=network.timeout,
        )
    except (http.client.InvalidURL, ValueError) as error:
        raise UsageError(
            redact(f"cannot ask for {url}: {error}"), "check the address and the proxy setting"
        ) from None
    except (OSError, http.client.HTTPException) as error:
        raise _connection_error(url, error) from None


def _connection_error(url: str, error: Exception) -> Exception:
    reason = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(reason, ssl.SSLCertVerificationError):
        return MissingError(
            redact(f"the certificate of {url} is not trusted: {reason.verify_message}"),
            "name your organisation's certificates in SSL_CERT_FILE or pip's cert setting",
        )
    if isinstance(reason, socket.gaierror):
        return TransientError("the server's name is not known")
    return TransientError(str(reason) or type(reason).__name__)


def _status_error(url: str, answer: Any) -> TransientError | BuildtoolError:
    status = f"HTTP {answer.status} {answer.reason}".strip()
    if answer.status in _PASSING:
        pause = answer.headers.get("Retry-After", "")
        return TransientError(status, pause=float(pause) if pause.isdecimal() else 0.0)
    if answer.status in (401, 403, 407):
        cure = "give credentials in the address or in ~/.netrc (for a proxy, in its address)"
    else:
        cure = "check the address, or use another mirror"
    return NotFoundError(redact(f"{url} answered {status}"), cure)


def _response(url: str, answer: Any) -> Response:
    content_type = answer.headers.get_content_type()
    if answer.status == 200:
        return Response(url, answer, content_type, False, 0, answer.length)
    span = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", answer.headers.get("Content-Range", ""))
    if not span:
        answer.close()
        raise TransientError("the server sent part of the file without saying which")
    total = None if span[2] == "*" else int(span[2])
    return Response(url, answer, content_type, True, int(span[1]), total)
