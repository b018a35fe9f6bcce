import os

import pytest

from tests.download.server import serving
from tests.sdk.mirror import PAYLOAD, Mirror, wheel


@pytest.fixture
def mirror(tmp_path, hello, buildtool, monkeypatch):
    """An empty store and an index of the test's own, which `buildtool` then uses."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with serving() as server:
        mirror = Mirror(server, hello, tmp_path / "a store", buildtool.env)
        buildtool.env = mirror.env
        yield mirror


@pytest.fixture
def package(mirror):
    """One pinned wheel, which is not fetched yet."""
    package = mirror.publish("tiny", wheel({"include/tiny.h": "int x;", "lib/data.a": PAYLOAD}))
    mirror.pin(package)
    return package
