"""The one place that downloads."""

from buildtool.download.fetch import fetch_file, require_space, write_error
from buildtool.download.network import Network, NotFoundError
from buildtool.download.reading import RangesRefusedError, read_page, read_range

__all__ = [
    "Network",
    "NotFoundError",
    "RangesRefusedError",
    "fetch_file",
    "read_page",
    "read_range",
    "require_space",
    "write_error",
]
