"""Import a package that has just been installed, and load its compiled files.

The arguments are names of modules, and full paths of libraries.
"""

from __future__ import annotations

import ctypes
import importlib
import os
import sys

if __name__ == "__main__":
    del sys.path[0]
    for word in sys.argv[1:]:
        if os.path.isabs(word):
            ctypes.CDLL(word)
            continue
        try:
            importlib.import_module(word)
        except SystemExit as error:
            raise ImportError(f"{word} ends the program, with sys.exit({error.code!r})") from error
