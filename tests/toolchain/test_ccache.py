import shutil
import socket
import subprocess
from contextlib import suppress

import pytest

from tests.support.cli import PROJECTS
from tests.support.tools import append, linux_only, need, wait_until

pytestmark = linux_only
CUDA = ("--profile", "linux-cuda", "--compile-only", "sdk.source=fetch", "cuda.arch=80")


@pytest.fixture
def redis(tmp_path):
    """A server on loopback, and its address."""
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        address = placeholder.getsockname()

    def answers():
        with suppress(OSError), socket.create_connection(address):
            return True
        return False

    flags = ["--bind", address[0], "--port", str(address[1]), "--requirepass", "hunter2secret"]
    with subprocess.Popen([need("redis-server"), *flags, "--save", ""], cwd=tmp_path) as server:
        try:
            wait_until(answers)
            yield server, "redis://hunter2secret@{}:{}".format(*address)
        finally:
            server.terminate()


@pytest.fixture
def checkout(tmp_path, buildtool):
    """Build a new copy of a project, and return what the compile cache said of its objects."""

    def build(project, place, cache, *flags, **variables):
        folder = shutil.copytree(project, tmp_path / place, ignore=shutil.ignore_patterns("build"))
        env = {"CCACHE_DIR": tmp_path / cache, "CCACHE_STATSLOG": folder / "stats"}
        buildtool("build", *flags, cwd=folder, env=env | variables)
        return (folder / "stats").read_text().split() if (folder / "stats").exists() else []

    return build


def test_another_checkout_hits_unless_its_source_or_hidden_flags_differ(hello, checkout):
    assert "cache_miss" in checkout(hello, "a", "cache")
    again = checkout(hello, "deeper/b", "cache")
    assert "direct_cache_hit" in again and not [word for word in again if "CompilerABI" in word]
    append(hello / "hello.cpp", "int changed;")
    assert "cache_miss" in checkout(hello, "c", "cache")
    assert "cache_miss" in checkout(hello, "fast", "cache", NVCC_APPEND_FLAGS="--use_fast_math")
    assert checkout(hello, "d", "cache", "ccache=off") == []


def test_machines_share_through_redis_and_outlive_it(hello, checkout, redis, tmp_path):
    server, address = redis
    shared = f"ccache.remote={address}"
    checkout(hello, "a", "first", shared, "-v")
    assert "remote_storage_hit" in checkout(hello, "b", "second", shared)
    files = [path for path in (tmp_path / "a/build").rglob("*") if path.is_file()]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]
    server.terminate()
    server.wait()
    assert "cache_miss" in checkout(hello, "c", "third", shared)


@pytest.mark.extended
def test_nvcc_hits_across_checkouts_through_redis(checkout, redis):
    shared = f"ccache.remote={redis[1]}"
    assert "cache_miss" in checkout(PROJECTS / "cuda", "a", "first", *CUDA, shared)
    again = checkout(PROJECTS / "cuda", "deeper/b", "second", *CUDA, shared)
    assert ("remote_storage_hit" in again, "cache_miss" in again) == (True, False)
