"""The guard on the API, in a repository whose release is today's protos."""

import shutil
import subprocess

import pytest

from tests.support.server import ROOT


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "protos", tmp_path / "protos")
    shutil.copy(ROOT / "buf.yaml", tmp_path)
    (tmp_path / ".ci").mkdir()
    commit = "git -c user.name=test -c user.email=test@example.org commit --quiet --message=release"
    script = f"git init --quiet && git add . && {commit} && git rev-parse HEAD >.ci/released"
    subprocess.run(script, shell=True, cwd=tmp_path, check=True)
    return tmp_path


def guard(checkout):
    command = [ROOT / ".ci/breaking.sh", ROOT / "build/protos/imports"]
    done = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=False)
    return done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    "field, passes, words",
    [
        ("string path = 1; string note = 99;", True, "compatible"),
        ("string path = 99;", False, 'field "1" with name "path" on message "File" was deleted'),
    ],
)
def test_a_field_may_be_added_but_not_renumbered(checkout, field, passes, words):
    proto = checkout / "protos/likeness/v1/data.proto"
    proto.write_text(proto.read_text().replace("string path = 1;", field, 1))
    passed, output = guard(checkout)
    assert passed == passes and words in output


def test_a_clone_without_the_release_says_so(checkout):
    (checkout / ".ci/released").write_text("1" * 40)
    passed, output = guard(checkout)
    assert passed and "SKIPPED" in output
