import pytest

from buildtool.config.profiles import MAX_EXTENDS_DEPTH


def chain(depth):
    files = {f"profiles/p{n}.toml": f"extends = 'p{n + 1}'" for n in range(depth)}
    return files | {f"profiles/p{depth}.toml": "settings.mpi = true"}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("extends = 'linux-cdua'", "extends: there is no profile 'linux-cdua'\ndid you mean"),
        ("extends = '../gone.toml'", "extends: there is no file"),
        ("extends = 'mine'", "extends: goes in a circle: mine -> mine"),
        ("extend = 'linux-cpu'", "extend: unknown key\ndid you mean 'extends'"),
        ("cuda = true", "cuda: a setting outside [settings]"),
        ("os = 'linus'", "os: unknown system 'linus'\ndid you mean 'linux'"),
        ("version = 7", "version: this release reads up to 1"),
        ("[settings]\ncudn = true", "settings.cudn: unknown setting\ndid you mean 'cudnn'"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_cure(refusal, text, said):
    assert f"mine.toml: {said}" in refusal({"profiles/mine.toml": text}, "mine")


def test_extends_has_a_stated_depth(resolve, refusal):
    assert resolve(chain(MAX_EXTENDS_DEPTH), "p0").settings.on("mpi")
    assert "deeper than the limit of 16" in refusal(chain(MAX_EXTENDS_DEPTH + 1), "p0")


def test_a_projects_profile_may_extend_the_shipped_one_that_it_hides(resolve):
    files = {"profiles/linux-cuda.toml": "extends = 'linux-cuda'\nsettings.mpi = true"}
    settings = resolve(files, "linux-cuda").settings
    assert settings.on("cuda") and settings.on("mpi")


@pytest.mark.parametrize("slash", ["/", "\\"])
def test_paths_start_at_the_profiles_own_folder(resolve, project, slash):
    files = {
        "ci/a.toml": f"extends = 'base{slash}b.toml'",
        "ci/base/b.toml": "settings.compiler = '../bin/g++'",
    }
    settings = resolve(files, str(project / "ci/a.toml")).settings
    assert settings.text("compiler") == str(project / "ci/bin/g++")
