"""Files into the command line and out of it. Expected numbers come from SciPy."""

import csv
import json
import os
import resource
import uuid

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

QUICK = ("--bootstrap", "none", "--permutations", 0)
STUDY = """
data: people.npy
models:
  mine: {rdm: model.npy}
evaluate: {resamples: 10, permutations: 10}
"""


@pytest.fixture
def cli(server, tmp_path, monkeypatch):
    """The command line, in an empty folder and a project of its own."""
    monkeypatch.chdir(tmp_path)
    project = f"p{uuid.uuid4().hex[:12]}"
    return lambda *words, **options: server.cli("--project", project, *words, **options)


def save_rdm(path, seed, people=()):
    features = np.random.default_rng(seed).normal(size=(*people, 9, 5))
    rdms = [squareform(pdist(each)) for each in features.reshape(-1, 9, 5)]
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    np.save(path, np.reshape(rdms, (*people, 9, 9)))


def save_images(folder, *names):
    for shade, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (shade * 40, 9, 200)).save(folder / name)


def shown(cli, name):
    return json.loads(cli("show", name, "--json").stdout)


def models(cli, *words):
    save_rdm("people.npy", 0, people=[4])
    done = cli("evaluate", "--data", "people.npy", "--model", *words, *QUICK, "--json")
    return sorted(row["model"] for row in json.loads(done.stdout)["outputs"][0]["rows"])


def test_a_file_of_several_chunks_comes_back_unchanged(cli):
    features = np.random.default_rng(0).normal(size=(301, 9001)).astype(np.float32)
    np.save("x.npy", features)
    cli("import", "features", "x.npy", "--name", "x")
    cli("export", "x", "--out", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), features)


def test_an_export_that_runs_out_of_room_leaves_no_file(cli):
    np.save("x.npy", np.ones((100, 1000)))
    cli("import", "features", "x.npy", "--name", "x")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = cli("export", "x", "--out", "y.npy", preexec_fn=limit, status=1)
    assert 'Cannot write "y.npy"' in done.stderr
    assert os.listdir() == ["x.npy"]


def test_json_and_files_hold_every_digit(cli):
    features = np.random.default_rng(1).normal(size=(2, 7, 30))
    np.save("x.npy", features)
    printed = json.loads(cli("rdm", "x.npy", "--distance", "euclidean", "--json").stdout)
    cli("rdm", "x.npy", "--distance", "euclidean", "--out", "rdm.npy")
    values = printed["outputs"][0]["values"]
    np.testing.assert_allclose(values, [pdist(each) for each in features], rtol=1e-12)
    assert values == [squareform(each).tolist() for each in np.load("rdm.npy")]


def test_json_has_null_for_a_missing_value(cli, tmp_path):
    (tmp_path / "t.csv").write_text("id,score\na,0.1\nb,\n")
    rows = json.loads(cli("import", "table", "t.csv", "--json").stdout)["outputs"][0]["rows"]
    assert rows == [{"id": "a", "score": 0.1}, {"id": "b", "score": None}]
    np.save("gap.npy", squareform([1, np.nan, 2, 3, 4, 5], checks=False))
    (output,) = json.loads(cli("import", "rdms", "gap.npy", "--json").stdout)["outputs"]
    assert output["values"] == [1, None, 2, 3, 4, 5]


def test_the_preview_of_an_rdm_is_its_corner(cli):
    features = np.random.default_rng(2).normal(size=(40, 5))
    np.save("x.npy", features)
    lines = cli("rdm", "x.npy", "--distance", "euclidean").stdout.splitlines()
    corner = [[float(cell) for cell in line.split()[1:]] for line in lines[2:8]]
    np.testing.assert_allclose(corner, squareform(pdist(features))[:6, :6], atol=5.1e-5)


def test_ids_survive_a_chain_of_commands(cli, tmp_path):
    (tmp_path / "s.csv").write_text("id,size\ncat,1\ndog,4\nowl,9\nyak,20\n")
    cli("rdm", "s.csv", "--attribute", "size", "--out", "size.npy")
    np.testing.assert_array_equal(squareform(np.load("size.npy")), pdist([[1], [4], [9], [20]]))
    cli("import", "rdms", "size.npy", "--name", "alone")
    cli("import", "rdms", "size.npy", "size.npy.json", "--name", "pattern")
    for name in ("alone", "pattern"):
        assert shown(cli, name)["dimensions"][-1]["labels"] == ["cat", "dog", "owl", "yak"]


def test_labels_are_stems_with_as_much_as_keeps_them_apart(cli):
    for seed, path in enumerate(["a/rdm.npy", "b/rdm.npy", "c/own.npy", "k=2.npy"], 1):
        save_rdm(path, seed)
    savemat("m.mat", {"x": np.load("a/rdm.npy"), "y": np.load("b/rdm.npy")})
    assert models(cli, "a/rdm.npy", "b/rdm.npy", "c/own.npy") == ["a/rdm", "b/rdm", "own"]
    assert models(cli, "Mine=a/rdm.npy", "k=2.npy") == ["Mine", "k=2"]
    assert models(cli, "m.mat:x", "m.mat:y") == ["m:x", "m:y"]
    assert models(cli, "c/own.npy", "./c/own.npy") == ["own", "own (2)"]


def test_files_and_folders_with_one_name_stay_distinct(cli, tmp_path):
    save_rdm("s1/rdm.npy", 1)
    save_rdm("s2/rdm.npy", 2)
    cli("import", "rdms", "s1/rdm.npy", "s2/rdm.npy", "--name", "both", "--out", "both.npy")
    np.testing.assert_array_equal(np.load("both.npy"), [np.load(f"s{i}/rdm.npy") for i in (1, 2)])
    save_images(tmp_path, "old/1.png", "new/1.png")
    cli("import", "stimuli", "old", "new/", "--name", "faces")
    assert shown(cli, "faces")["ids"] == ["new/1", "old/1"]


def test_a_folder_goes_up_through_links_without_git_and_comes_back(cli, tmp_path):
    save_images(tmp_path, "images/a/1.png", "elsewhere/2.png", "images/.git/3.png")
    (tmp_path / "images/b").symlink_to("../elsewhere")
    cli("import", "stimuli", "images", "--name", "lab/faces")
    assert shown(cli, "lab/faces")["ids"] == ["a/1", "b/2"]
    cli("export", "lab/faces", "--out", "copy")
    assert (tmp_path / "copy/b/2.png").read_bytes() == (tmp_path / "elsewhere/2.png").read_bytes()


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda: os.symlink(".", "images/loop"), '"images/loop" is a link to a folder that holds'),
        (lambda: os.symlink("gone.png", "images/2.png"), '"images/2.png" is a link to nothing'),
        (lambda: os.mkfifo("images/2.png"), '"images/2.png" is neither'),
        (lambda: os.link(b"images/1.png", b"images/caf\xe9.png"), r'"caf\xe9.png" is not valid'),
    ],
)
def test_what_cannot_be_uploaded_is_named(cli, tmp_path, spoil, expected):
    save_images(tmp_path, "images/1.png")
    spoil()
    assert expected in cli("import", "stimuli", "images", "--name", "x", status=2).stderr
    assert cli("ls", "--json").stdout == "[]\n"


def test_a_missing_name_may_have_been_meant_as_a_folder(cli, tmp_path):
    save_images(tmp_path, "images/1.png")
    message = cli("embed", "imagse", "--model", "pixels", status=2).stderr
    assert 'no such file or folder. Did you mean "images"?' in message


def test_other_outputs_go_beside_the_main_one(cli, tmp_path):
    save_rdm("people.npy", 0, people=[4])
    save_rdm("m.npy", 1)
    words = ("evaluate", "--data", "people.npy", "--model", "m.npy", *QUICK)
    outputs = json.loads(cli(*words, "--json").stdout)["outputs"]
    (tmp_path / "out").mkdir()
    cli(*words, "--out", "out/fit.csv")
    expected = {".".join(filter(None, ["fit", each["name"], "csv"])) for each in outputs}
    assert set(os.listdir("out")) == expected and len(expected) > 1
    with open("out/fit.csv") as file:
        (row,) = csv.DictReader(file)
    assert float(row["mean"]) == outputs[0]["rows"][0]["mean"]
    assert f"{float(row['mean']):.4f}" in cli(*words).stdout


@pytest.mark.parametrize("out", ["fit.xyz", "fit.npy", "folder.csv"])
def test_a_bad_out_is_refused_before_any_job(cli, tmp_path, out):
    save_rdm("m.npy", 1)
    (tmp_path / "folder.csv").mkdir()
    assert "--out" in cli("compare", "m.npy", "m.npy", "--out", out, status=2).stderr
    assert cli("jobs", "ls", "--json").stdout == "[]\n"


def test_the_servers_refusal_names_the_flag(cli):
    save_rdm("m.npy", 1)
    assert "--data is required" in cli("evaluate", "--model", "m.npy", status=2).stderr
    done = cli("evaluate", "--data", "m.npy", "--model", "m.npy", "--resamples", -1, status=2)
    assert "--resamples must be at least 2" in done.stderr


def test_versions_are_listed_shown_and_removed(cli):
    for seed in (1, 2):
        save_rdm("m.npy", seed)
        cli("import", "rdms", "m.npy", "--name", "m")
    assert [each["version"] for each in json.loads(cli("ls", "--json").stdout)] == [2]
    page = cli("show", "m@1").stdout
    assert page.startswith("m@1: ") and "pair" in page and "StoreService.Import" in page
    cli("rm", "m@1")
    assert [each["version"] for each in shown(cli, "m")["versions"]] == [2]
    cli("rm", "m", "mistyped", status=2)
    cli("rm", "m")
    cli("show", "m", status=2)


def test_ls_goes_through_every_page(fresh_server):
    table = {"value": {"table": {"columns": [{"name": "a", "numbers": [1]}]}}}
    for index in range(1003):
        fresh_server.call("CreateItem", name=f"t{index}", data=table)
    listed = json.loads(fresh_server.cli("ls", "--json").stdout)
    assert len({each["name"] for each in listed}) == 1003


def test_control_characters_in_data_are_escaped(cli, tmp_path):
    (tmp_path / "t.csv").write_text("id,note\nMüller,a\x1b[2Jb\u009b\n")
    for done in (cli("import", "table", "t.csv", "--name", "t"), cli("show", "t")):
        assert "Müller" in done.stdout and r"a\x1b[2J" in done.stdout
        assert not set(done.stdout + done.stderr) & set("\x1b\u009b")
    assert shown(cli, "t")["rows"] == [{"id": "Müller", "note": "a\x1b[2Jb\u009b"}]


def test_a_study_finds_its_files_from_its_own_folder(cli, tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/study.yaml").write_text(STUDY)
    save_rdm("lab/people.npy", 0, people=[4])
    assert '"model.npy"' in cli("run", "lab/study.yaml", "--check", status=2).stderr
    save_rdm("lab/model.npy", 1)
    assert cli("run", "lab/study.yaml", "--check").stdout.count("float64 [") == 2
    assert cli("run", "lab/study.yaml", "--out", "a/b").stdout.endswith("\na/b/report.html\n")

    operation = cli("run", "lab/study.yaml", "--detach").stdout.strip()
    cli("jobs", "wait", operation, "--out", "later")
    first, later = (
        {path.relative_to(folder) for path in folder.rglob("*")}
        for folder in (tmp_path / "a/b", tmp_path / "later")
    )
    assert first == later and len(first) > 1


def test_a_timeout_ends_a_job_or_a_studys_step(cli, tmp_path):
    save_rdm("people.npy", 0, people=[40])
    save_rdm("model.npy", 1)
    words = ("evaluate", "--data", "people.npy", "--model", "model.npy", "--resamples", 10**6)
    assert "timeout" in cli(*words, "--timeout", 0.001, status=1).stderr
    slow = STUDY.replace("resamples: 10,", "resamples: 1000000, timeout: 0.001,")
    (tmp_path / "study.yaml").write_text(slow)
    assert "timeout" in cli("run", "study.yaml", "--out", "report", status=1).stderr
