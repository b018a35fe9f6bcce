import shutil

import pytest

from tests.support.cli import PROJECTS, ROOT, Buildtool, clean_environment


def pytest_addoption(parser):
    parser.addoption("--extended", action="store_true", help="also run the slow end-to-end tests")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--extended"):
        slow = [item for item in items if item.get_closest_marker("extended")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]


@pytest.fixture(scope="session")
def shared_store(tmp_path_factory):
    """One store for the run and all its workers, so that probes, fetches and objects are shared."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if base.name.startswith("popen-gw") else base) / "store"


@pytest.fixture
def buildtool(tmp_path, shared_store):
    """The command, run in the test's folder."""
    return Buildtool(tmp_path, clean_environment(shared_store))


@pytest.fixture
def hello(tmp_path, buildtool):
    """A one-file CMake project, in which `buildtool` then runs."""
    buildtool.cwd = shutil.copytree(PROJECTS / "hello", tmp_path / "hello")
    return buildtool.cwd


@pytest.fixture
def gpt2(tmp_path, buildtool):
    """A copy of this project's own sources, in which `buildtool` then runs."""
    copy = tmp_path / "gpt2"
    for folder in ("cmake", "gpt2"):
        shutil.copytree(ROOT / folder, copy / folder)
    for file in [ROOT / "CMakeLists.txt", *ROOT.glob("buildtool.*")]:
        shutil.copy(file, copy)
    buildtool.cwd = copy
    return copy
