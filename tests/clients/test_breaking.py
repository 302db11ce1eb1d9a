"""The guard on the API, in a copy without history whose protos have been edited."""

import shutil
import subprocess

import pytest

from tests.support.server import ROOT

FIELD = "string path = 1;"


@pytest.fixture
def guard(tmp_path):
    for folder in (".ci", "protos"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "buf.yaml", tmp_path)

    def check(name, old, new):
        protos = tmp_path / "protos"
        edited = protos / "likeness/v1" / name
        assert old in edited.read_text()
        edited.write_text(edited.read_text().replace(old, new, 1))
        protoc = ["protoc", "-I", protos, "-I", ROOT / "build/protos/imports", "--include_imports"]
        subprocess.run([*protoc, "-o", tmp_path / "a.binpb", *protos.rglob("*.proto")], check=True)
        command = [".ci/breaking.sh", "a.binpb"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return check


def test_a_field_may_be_added(guard):
    done = guard("data.proto", FIELD, f"{FIELD} string note = 99;")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "name, old, new, words",
    [
        ("data.proto", FIELD, "string path = 99;", '"path" on message "File" was deleted'),
        ("data.proto", FIELD, "string place = 1;", 'changed name from "path" to "place"'),
        ("data.proto", FIELD, "int64 path = 1;", 'changed type from "string" to "int64"'),
        ("store.proto", "rpc Export(", "rpc Write(", 'RPC "Export" on service "StoreService"'),
    ],
)
def test_a_change_that_would_break_a_client_fails(guard, name, old, new, words):
    done = guard(name, old, new)
    assert done.returncode != 0 and words in done.stdout
