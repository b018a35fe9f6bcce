import shutil
from pathlib import Path

import pytest

from tests.platforms.studio import Studios
from tests.support.cli import Buildtool, clean_environment

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def vswhere(tmp_path_factory, shared_store):
    project = shutil.copytree(HERE / "vswhere", tmp_path_factory.mktemp("vswhere") / "p")
    built = Buildtool(project, clean_environment(shared_store))("build", "--json").json
    return built["artifacts"]["vswhere"]


@pytest.fixture
def studios(tmp_path, vswhere):
    return Studios(tmp_path, vswhere)


@pytest.fixture
def needs_dll(tmp_path, buildtool):
    buildtool.cwd = shutil.copytree(HERE / "needs_dll", tmp_path / "needs_dll")
    return buildtool.cwd
