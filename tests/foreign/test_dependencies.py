"""FetchContent from a private git server on loopback, and Conan from a private cache."""

import base64
import ssl
import subprocess
import sys

import pytest

from tests.download.server import serving
from tests.support.files import write_files
from tests.support.tools import linux_only, need

pytestmark = linux_only
TOKEN = "swordfish-0123456789"
LOGIN = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
FETCHING = """
include(FetchContent)
FetchContent_Declare(dep {source})
FetchContent_MakeAvailable(dep)
"""
DEPENDENCY = {"CMakeLists.txt": 'message(WARNING "the dependency is here")'}
RECIPE = """
    from conan import ConanFile
    from conan.tools.cmake import CMake

    class Answer(ConanFile):
        name, version, package_type = "answer", "1.0", "shared-library"
        settings = "os", "arch", "compiler", "build_type"
        generators, exports_sources = "CMakeToolchain", "*"

        def build(self):
            CMake(self).configure()
            CMake(self).build()

        def package(self):
            CMake(self).install()

        def package_info(self):
            self.cpp_info.libs = ["answer"]
"""
ANSWER = {
    "conanfile.py": RECIPE,
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.24)
        project(answer C)
        add_library(answer SHARED answer.c)
        target_compile_definitions(answer PRIVATE BY="${CMAKE_C_COMPILER_ID} $<CONFIG>")
        install(TARGETS answer)
        install(FILES answer.h TYPE INCLUDE)
    """,
    "answer.h": "const char* answer(void);",
    "answer.c": "const char* answer(void) { return BY; }",
}
USING = "find_package(answer)\nlink_libraries(answer::answer)\nadd_executable(app main.c)"
ASKING = {
    "conanfile.txt": "[requires]\nanswer/1.0",
    "main.c": "#include <answer.h>\n#include <stdio.h>\nint main(void) { puts(answer()); }",
}


@pytest.fixture
def git_server(tmp_path, buildtool):
    """Serves /team/dep.git over HTTPS, to whoever has the token."""

    def run(*argv):
        subprocess.run(argv, cwd=repository, env=buildtool.env, check=True, capture_output=True)

    repository = write_files(tmp_path / "dep", DEPENDENCY)
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    buildtool.env |= {
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        "GIT_SSL_CAINFO": str(certificate),
        "GIT_SSH_COMMAND": "false",
        "no_proxy": "127.0.0.1",
    }
    run(need("git"), "init", "-b", "main")
    run("git", "add", ".")
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Add")
    run("git", "update-server-info")
    run(
        *(need("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate),
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(tls) as server:
        server.authorization, server.host = f"Basic {LOGIN}", f"127.0.0.1:{server.server_port}"
        for path in filter(lambda path: path.is_file(), (repository / ".git").rglob("*")):
            name = path.relative_to(repository / ".git")
            server.files[f"/team/dep.git/{name}"] = path.read_bytes()
        yield server


def fetching(project, address):
    source = f"GIT_REPOSITORY {address}team/dep.git GIT_TAG main"
    return project(FETCHING.format(source=source), languages="NONE")


def assert_no_secret(folder, *results):
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    for content in [*files, *(result.text.encode() for result in results)]:
        assert TOKEN.encode() not in content and LOGIN.encode() not in content


@pytest.mark.parametrize("address", ["https://{host}/", "git@127.0.0.1:", "ssh://git@127.0.0.1/"])
def test_a_private_dependency_gets_its_token(project, buildtool, git_server, tmp_path, address):
    folder = fetching(project, address.format(host=git_server.host))
    assert "set BUILDTOOL_GIT_TOKEN=" in buildtool("build", status=1).stderr
    env = {"BUILDTOOL_GIT_TOKEN": f"{git_server.host}={TOKEN}", "GIT_TRACE_CURL": 1}
    result = buildtool("build", "-v", env=env)
    assert "the dependency is here" in result.stderr
    assert_no_secret(folder, result)
    assert not (tmp_path / "gitconfig").exists()


def test_a_token_goes_only_to_its_own_host(project, buildtool, git_server):
    fetching(project, f"https://{git_server.host}/")
    buildtool("build", env={"BUILDTOOL_GIT_TOKEN": f"git.example.com={TOKEN}"}, status=1)
    assert {headers["Authorization"] for _, headers in git_server.requests} == {None}
    refused = buildtool("build", env={"BUILDTOOL_GIT_TOKEN": TOKEN}, status=2)
    assert "write HOST=TOKEN" in refused.stderr and TOKEN not in refused.text


def test_offline_reaches_fetchcontent(project, buildtool, git_server):
    git_server.authorization = None
    folder = fetching(project, f"https://{git_server.host}/")
    assert "run `buildtool fetch`" in buildtool("build", "--offline", status=1).stderr
    assert not git_server.requests
    buildtool("fetch")
    git_server.requests.clear()
    (folder / "CMakeLists.txt").touch()
    buildtool("build", "--offline")
    assert "the dependency is here" in buildtool("build", "--offline", "-D", "A=1").stderr
    assert not git_server.requests


def test_offline_reaches_a_download_by_address(project, buildtool):
    with serving() as server:
        project(FETCHING.format(source=f"URL {server.url}/dep.tar.gz"), languages="NONE")
        assert "--offline forbids" in buildtool("build", "--offline", status=1).stderr
        assert not server.requests


@pytest.fixture
def conan_cache(tmp_path, buildtool):
    """A cache with the recipe of answer/1.0, no binary, no profile and no remote."""
    home = write_files(tmp_path / "conan", {"remotes.json": '{"remotes": []}'})
    buildtool.env["CONAN_HOME"] = str(home)
    export = [sys.executable, "-m", "conans.conan", "export", write_files(tmp_path / "a", ANSWER)]
    subprocess.run(export, env=buildtool.env, check=True, capture_output=True)


def test_a_conanfile_is_installed_with_our_compiler_and_build_type(project, buildtool, conan_cache):
    need("clang++")
    folder = project(USING, ASKING)
    settings = ("compiler=clang", "build-type=debug", "--offline")
    assert buildtool("run", "app", *settings).lines == ["Clang Debug"]
    assert "Conan" not in buildtool("build", *settings).stderr
    assert {path.name for path in folder.iterdir()} == {"CMakeLists.txt", "build", *ASKING}
    (folder / "conanfile.txt").write_text("[requires]\nanswer/2.0")
    assert "Conan has no answer/2.0" in buildtool("build", *settings, status=1).stderr


def test_a_makefile_gets_its_conan_packages(buildtool, conan_cache, tmp_path):
    buildtool.cwd = write_files(tmp_path / "app", ASKING | {"Makefile": "main: main.o\n"})
    assert buildtool("run", "main").lines == ["GNU Release"]


@pytest.mark.extended
def test_a_recipe_with_its_own_layout_in_a_cross_build(project, buildtool, conan_cache):
    need("aarch64-linux-gnu-g++"), need("qemu-aarch64")
    recipe = """
        from conan import ConanFile
        from conan.tools.cmake import cmake_layout

        class App(ConanFile):
            settings = "os", "arch", "compiler", "build_type"
            requires, generators = "answer/1.0", ("CMakeDeps", "CMakeToolchain")

            def layout(self):
                cmake_layout(self)
    """
    project(USING, {"conanfile.py": recipe, "main.c": ASKING["main.c"]})
    assert buildtool("run", "app", "--profile", "cross-aarch64").lines == ["GNU Release"]
