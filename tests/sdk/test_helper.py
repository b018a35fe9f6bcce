"""The file that a build starts to fetch a part finds the buildtool that wrote it."""

import subprocess
import sys

from tests.support.cli import ROOT

# Like pip with a project's own backend, this imports the package from outside of `sys.path`.
WRITER = """
import importlib.util, sys
root = sys.argv[1]
sys.path[:] = [folder for folder in sys.path if folder != root]
spec = importlib.util.spec_from_file_location("buildtool", f"{root}/buildtool/__init__.py")
sys.modules["buildtool"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["buildtool"])
from buildtool.sdk.deferred import helper_text
print(helper_text("'tree'", True))
"""


def test_the_helper_links_when_buildtool_was_imported_through_a_hook(tmp_path):
    text = subprocess.check_output([sys.executable, "-I", "-c", WRITER, ROOT])
    (helper := tmp_path / "helper.py").write_bytes(text)
    linker = [sys.executable, "-c", "open('linked', 'w')"]
    # -S hides an editable install, which would supply the package.
    subprocess.run([sys.executable, "-I", "-S", helper, "link", *linker], cwd=tmp_path, check=True)
    assert (tmp_path / "linked").exists()
