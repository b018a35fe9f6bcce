"""A network of a test's own, for servers that have no authentication or listen everywhere."""

import os
import subprocess
from contextlib import contextmanager

from tests.support.tools import lacking, need

_SET_UP = "ip link set lo up && ip addr add 127.0.0.2/8 dev lo && echo ready && exec cat"


@contextmanager
def private_network():
    """Yields the words that run a command inside it."""
    for name in ("unshare", "nsenter", "ip"):
        need(name)
    as_user = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    argv = ["unshare", *as_user, "--net", "sh", "-c", _SET_UP]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"ready\n":
            lacking("cannot make a network namespace")
        joining = ["--user", "--preserve-credentials"] if as_user else []
        yield ["nsenter", f"--target={holder.pid}", *joining, "--net"]
