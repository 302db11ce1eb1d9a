"""Paths and names mean what they mean on the command line, whose results are the reference."""

import json
import os
from pathlib import Path

import likeness
import numpy as np
import pandas as pd
import pytest
from likeness._connection import Channel
from scipy.io import savemat
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr

from tests.support import eeg_import


def digest_from_cli(server, *words):
    return json.loads(server.cli(*words, "--json").stdout)["outputs"][0]["digest"]


def test_the_main_job_equals_the_command_line(lk, server, images, draw_rdm):
    savemat("people.mat", {"rdms": [draw_rdm().to_numpy() for _ in range(4)], "other": np.eye(3)})
    pixels = lk.rdm(lk.embed("images", "pixels"))
    fit = lk.evaluate("people.mat:rdms", {"Pixels": pixels}, stimuli=images, permutations=100)
    words = "--data", "people.mat:rdms", "--stimuli", "images", "--permutations", 100
    model = f"Pixels={pixels.main.digest}"
    assert fit.main.digest == digest_from_cli(server, "evaluate", *words, "--model", model)
    assert fit.table["model"].tolist() == ["Pixels"]


def test_labels_grow_until_they_differ(lk, server, draw_rdm):
    paths = ["a/rdm.csv", "b/rdm.csv", "b/own.csv"]
    for path in map(Path, paths):
        path.parent.mkdir(exist_ok=True)
        draw_rdm().to_csv(path)
    lk.import_("rdms", draw_rdm(), name="kept")
    assert lk.compare([*paths, "kept"]).main.digest == digest_from_cli(
        server, "compare", *paths, "kept"
    )
    table = lk.compare([draw_rdm(), Path(paths[0]), lk.show("kept")]).table
    assert set(table.iloc[:, :2].to_numpy().flat) == {"rdm 1", "rdm", "kept"}


def test_a_sidecar_goes_with_its_array(lk, draw_rdm):
    first = lk.import_("rdms", draw_rdm())
    assert [path.name for path in first.save("x.npy")] == ["x.npy", "x.npy.json"]
    for given in "x.npy", sorted(Path().glob("x.*")):
        assert lk.import_("rdms", given).main.digest == first.main.digest


def test_a_list_of_images_states_their_order(lk, images, ids, draw_rdm):
    first, second = draw_rdm(), draw_rdm()
    backwards = [f"images/{stimulus}.png" for stimulus in reversed(ids)]
    table = lk.compare(
        [first, second.to_numpy()[::-1, ::-1]], stimuli=backwards, measure="pearson"
    ).table
    upper = np.triu_indices(12, 1)
    assert table["value"][0] == pytest.approx(
        pearsonr(first.values[upper], second.values[upper])[0]
    )
    listed, whole = (lk.embed(each, "pixels").array for each in (backwards, images))
    np.testing.assert_array_equal(listed.sel(stimulus=ids), whole)


def test_texts_stay_as_written(lk):
    texts = ["NA", "007", 'Yes, "the" dog\nbarks', "see a.png"]
    for given, ids in (texts, [*texts[:3], "see a"]), (dict(enumerate(texts)), list("0123")):
        rdm = lk.rdm(np.eye(4), stimuli=given)
        sent = lk.show(rdm.provenance.request["stimuli"]["digest"]).table
        assert sent.to_dict("list") == {"id": ids, "text": texts}


@pytest.mark.parametrize(
    "given",
    [
        ["bids"],
        ["bids/sub-01/eeg/sub-01_task-a_eeg.vhdr"],
        ["bids/sub-01/eeg/sub-01_task-a_eeg.eeg"],
        ["bids/sub-01/eeg/sub-01_task-a_eeg.vhdr", "bids/sub-02/eeg/sub-02_task-a_eeg.vhdr"],
        ["bids/sub-01", "bids/sub-02"],
    ],
)
def test_eeg_files_bring_their_companions(lk, server, rng, tmp_path, given):
    files = {
        "dataset_description.json": "{}",
        "task-a_events.tsv": "onset\ttrial_type\n0.1\tface\n",
        "task-b_events.tsv": "onset\ttrial_type\n0.2\thouse\n",
        "derivatives/broken.vhdr": "",
    }
    for who in "sub-01", "sub-02":
        stem = f"{who}/eeg/{who}_task-a"
        files |= eeg_import.brainvision(f"{stem}_eeg", rng.normal(size=(2, 200)), ["Cz", "Pz"])
        files[f"{stem}_channels.tsv"] = "name\ttype\nCz\tEEG\nPz\tEOG\n"
    eeg_import.write_files(tmp_path / "bids", files)
    recording = lk.import_("recording", given)
    assert recording.main.digest == digest_from_cli(server, "import", "recording", *given)
    assert set(recording.main.events["name"]) == {"face"}
    assert list(recording.array["type"]) == ["eeg", "eog"]


def test_only_missing_chunks_are_sent(lk, rng, monkeypatch):
    sent, call = [], Channel.call

    def counting(channel, method, request):
        if method == "UploadChunks":
            request = list(request)
            sent.extend(map(len, request))
        return call(channel, method, iter(request) if method == "UploadChunks" else request)

    monkeypatch.setattr(Channel, "call", counting)
    values = rng.random((20, 70_000))
    for expected in values.nbytes, values.nbytes - (8 << 20):
        values[-1, -1] += 1
        np.save("x.npy", values)
        sent.clear()
        np.testing.assert_allclose(lk.rdm("x.npy").array, pdist(values, "cosine"))
        assert sum(sent) == pytest.approx(expected, abs=200)


def test_a_study_becomes_a_report_folder(lk, server, images, draw_rdm):
    draw_rdm().to_csv("people.csv")
    Path("study").mkdir()
    Path("study/s.yaml").write_text(
        "stimuli: ../images\ndata: ../people.csv\nmodels: [pixels]\nevaluate: {permutations: 100}\n"
    )
    ours = lk.run("study/s.yaml").save("ours")
    server.cli("run", "study/s.yaml", "--out", "theirs")
    assert Path("ours/report.html") in ours
    theirs = [path for path in Path("theirs").rglob("*") if path.is_file()]
    assert {path.relative_to("ours"): path.read_bytes() for path in ours} == {
        path.relative_to("theirs"): path.read_bytes() for path in theirs
    }


def test_paths_that_cannot_be_read_are_named(lk, images):
    Path("empty").mkdir()
    Path("loop/inner").mkdir(parents=True)
    Path("loop/inner/back").symlink_to("..")
    Path("broken").mkdir()
    Path("broken/a.png").symlink_to("nothing")
    Path("latin").mkdir()
    Path(os.fsdecode(b"latin/caf\xe9.png")).write_bytes(b"x")
    for given, message in [
        ("imagez/", 'no such file or folder. Did you mean "images"'),
        ("imagez", 'no such file or folder. Did you mean "images"'),
        (Path("absent"), "no such file"),
        ([Path("images/face1.png"), Path("images/face99.png")], "face99.png.*no such file"),
        (["images/face1.png", "images/face99.png"], "face99.png.*no such file"),
        ("empty", "has no files"),
        ("loop", "Remove the loop"),
        ("broken", "a.png is a link to nothing"),
        ("latin", "not valid UTF-8"),
    ]:
        with pytest.raises(likeness.BadInputError, match=message) as caught:
            lk.embed(given, "pixels")
        assert caught.value.field == "stimuli"


def test_paths_in_any_container_are_images_and_never_texts(lk, images, ids):
    paths = pd.Series([f"images/{stimulus}.png" for stimulus in ids])[::-1]
    expected = lk.embed(images, "pixels", size=4).array
    for given in paths, paths.to_numpy(str), pd.Index(paths), images.glob("*.png"):
        features = lk.embed(given, "pixels", size=4).array
        np.testing.assert_array_equal(features.sel(stimulus=ids), expected)
    for given in paths.set_axis(ids), dict(zip(ids, paths, strict=True)):
        features = lk.embed(given, "pixels", size=4).array
        np.testing.assert_array_equal(features.sel(stimulus=ids), expected[::-1])
    with pytest.raises(likeness.NotFoundError, match="elsewhere/images/face12.png"):
        lk.embed("elsewhere/" + paths, "pixels")
    with pytest.warns(likeness.Note, match="natural order"):
        assert lk.import_("stimuli", paths).table["id"].tolist() == ids


def test_a_check_raises_every_mistake_of_a_study(lk, images, draw_rdm):
    draw_rdm().to_csv("people.csv")
    Path("s.yaml").write_text("stimuli: images\ndata: people.csv\nmodels: [pixels]\n")
    assert "read" in set(lk.run("s.yaml", check=True).table["status"])
    Path("s.yaml").write_text("stimuli: imagez\ndata: absent.csv\nmodels: [pixels]\n")
    with pytest.raises(likeness.BadInputError, match="(?s)Line 1: .*imagez.*Line 2: .*absent.csv"):
        lk.run("s.yaml", check=True)
    Path("s.yaml").write_text("titel: x\n")
    with pytest.raises(likeness.BadInputError, match="Line 1: .*titel"):
        lk.run("s.yaml", check=True)


def test_listed_images_all_keep_their_folders_if_some_need_them(lk, server, images):
    paths = ["set/cars/1.png", "set/cars/2.png", "set/toys/old/1.png"]
    for path, image in zip(map(Path, paths), sorted(images.iterdir()), strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        image.rename(path)
    listed = lk.import_("stimuli", paths)
    assert listed.table["id"].tolist() == ["cars/1", "cars/2", "toys/old/1"]
    assert listed.main.digest == digest_from_cli(server, "import", "stimuli", *paths)
