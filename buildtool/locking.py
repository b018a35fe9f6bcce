"""Let one process at a time work on a folder.

The system drops the lock when its holder dies, so a killed run never blocks the next. This stands
in for the filelock package because every build takes a lock, and importing that package costs
more than the rest of an unchanged build.
"""

from __future__ import annotations

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from buildtool.progress import Reporter

_POLL_SECONDS = 0.05
_BUSY = (errno.EAGAIN, errno.EACCES)


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # With these arguments Windows can fail in no other way, and Wine gives no error number.
        if sys.platform != "win32" and error.errno not in _BUSY:
            raise
        return False
    return True


@contextmanager
def locked(path: Path, what: str, reporter: Reporter) -> Iterator[None]:
    """Hold the lock file `path`, which guards `what`, waiting for any other holder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        if not _try_lock(descriptor):
            reporter.note(f"waiting for another buildtool to finish with {what}")
            while not _try_lock(descriptor):
                time.sleep(_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)
