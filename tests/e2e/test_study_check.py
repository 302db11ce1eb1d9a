"""`likeness run --check`: every mistake at once, none that is not one, and no trace in a run."""

import json

import grpc
import numpy as np
import pytest

from tests.e2e.test_hub import WEIGHTS, MockHub
from tests.e2e.tiny_models import TinyTransformer
from tests.e2e.tiny_text_models import Bert
from tests.support.lab_folder import DISTANCES, IDS, Lab
from tests.support.server import JobError, Server

SOUND = """stimuli: images
data: people.csv
models:
  Tiny: {model: tiny, layer: all, name: features}
  Pixels: pixels
  Truth: {rdm: truth.csv}
evaluate: {resamples: 50, permutations: 50, name: scores}
steps:
  test: {anova: {tables: evaluate.participants, within: model}}
"""
EEG = """steps:
  epochs:
    preprocess: {recordings: bids, tmin: -0.1, tmax: 0.2, low_pass: 10}
  scores:
    decode: {epochs: epochs, iterations: 5}
  test:
    cluster-test: {maps: scores, chance: 0.5}
"""


def fill(lab):
    lab.images()
    lab.people()
    lab.matrix("truth.csv")
    TinyTransformer().save(lab.folder / "tiny")
    return lab


@pytest.fixture
def lab(server, tmp_path):
    return fill(Lab(server, tmp_path / "lab"))


def assert_found(mistakes, expected):
    assert [line for line, _ in mistakes] == sorted(expected), mistakes
    for line, message in mistakes:
        assert expected[line] in message


def test_mistakes_of_every_kind_are_listed_at_once(lab):
    Bert().save(lab.folder / "bert")
    lab.images("damaged")
    for name in ("item2", "item5"):
        (lab.folder / f"damaged/{name}.png").write_bytes(b"\x89PNG\r\n\x1a\n and no more")
    lab.matrix("other.csv", [*IDS[:-1], "stranger"])
    np.save(lab.folder / "small.npy", DISTANCES[:5, :5])
    (lab.folder / "junk.npy").write_text("not an array")
    lab.table("kinds.csv", ["id", "kind"], [(each, "ab"[i % 2]) for i, each in enumerate(IDS)])
    models = {
        "{model: tiny, layer: block9}": 'no layer "block9"',
        "{model: tiny, distanse: cosine}": 'Did you mean "distance"?',
        "resnet5O": 'Did you mean "resnet50"?',
        "alexnet": "likeness models add",
        "bert": "takes texts",
        "{model: pixels, stimuli: damaged}": "2 images cannot be read",
        "{rdm: other.csv}": '"stranger"',
        "{rdm: small.npy}": "5",
        "{rdm: junk.npy}": "junk.npy",
        "{rdm: truht.csv}": 'Did you mean "truth.csv"?',
        "{attribute: knid, stimuli: kinds.csv}": '"kind"',
    }
    lines = "".join(f"  M{i}: {model}\n" for i, model in enumerate(models))
    study = f"stimuli: images\ndata: people.csv\nmodels:\n{lines}  Sound: {{rdm: truth.csv}}\n"
    assert_found(lab.mistakes(study), dict(enumerate(models.values(), 4)))


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("evaluate.participants", "evaluate.participant", 9, 'Did you mean "participants"?'),
        ("within: model", "within: modle", 9, '"modle"'),
        ("resamples: 50", "measure: cosine, fisher_z: true", 7, "Fisher's z is for correlations"),
    ],
)
def test_mistakes_behind_a_network_are_found(lab, old, new, line, words):
    assert_found(lab.mistakes(SOUND.replace(old, new)), {line: words})


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("low_pass: 10", "event: familiar_nwe", 3, "familiar_new"),
        ("iterations: 5", "contrast: familiar_new vs old", 5, '"old"'),
        ("iterations: 5", "channel: E9", 5, '"E9"'),
        ("iterations: 5", "tmin: 3", 5, "0.2"),
        ("chance: 0.5", "chance: 0.5, where: layer=1", 7, "layer"),
    ],
)
def test_what_the_eeg_lacks_is_found(lab, old, new, line, words):
    lab.bids()
    assert_found(lab.mistakes(EEG.replace(old, new)), {line: words})


def test_a_check_leaves_no_name_and_no_trace_in_the_run(lab, tmp_path):
    """The reference is the same analysis by single commands, which rehearse nothing."""
    rows = lab.check(SOUND)
    status = {row["step"]: row["status"] for row in rows if row["status"] != "note"}
    assert status["import people.csv"] == "read"
    assert status["embed Tiny"] == status["evaluate"] == status["anova test"] == "rehearsed"
    assert json.loads(lab.cli("ls", "--json").stdout) == []
    means = {row["model"]: float(row["mean"]) for row in lab.run()}
    assert "stand-in" not in (tmp_path / "report/provenance.json").read_text()

    other = Lab(lab.server, tmp_path / "other")
    other.cli("embed", lab.folder / "images", "--model", "pixels", "--out", "features.npy")
    other.cli("rdm", "features.npy", "--out", "rdm.npy")
    alone = other.cli("evaluate", "--data", "../lab/people.csv", "--model", "rdm.npy", "--json")
    assert str(means["Pixels"]) in alone.stdout
    assert {row["status"] for row in lab.check()} <= {"read", "note", "computed"}


def test_a_plain_run_meets_a_late_mistake_before_it_embeds(lab):
    (lab.folder / "study.yaml").write_text(SOUND.replace("within: model", "within: modle"))
    assert "line 9" in lab.cli("run", "study.yaml", "--out", "report", status=2).stderr
    assert json.loads(lab.cli("ls", "--json").stdout) == []


def test_trials_that_only_the_run_drops_refuse_no_study(lab):
    """The labels fit the trials that are left after rejection, which a stand-in cannot know."""
    lab.bids()
    rejecting = ("--tmin", -0.1, "--tmax", 0.2, "--reject", "eog=150uV")
    lab.cli("preprocess", "bids", *rejecting, "--out", "kept.npy")
    kept = len(np.load(lab.folder / "kept.npy"))
    assert kept < 72
    lab.table("labels.csv", ["condition"], [["ab"[trial % 2]] for trial in range(kept)])
    study = EEG.replace("low_pass: 10", "reject: eog=150uV")
    rows = lab.check(study.replace("iterations: 5", "iterations: 5, labels: labels.csv"))
    assert any(row["status"] == "unchecked" and "may fail" in row["message"] for row in rows)
    lab.cli("run", "study.yaml", "--out", "report")


def test_layers_and_memory_are_checked_without_fetching_weights(tmp_path):
    hub = MockHub(TinyTransformer().save(tmp_path / "model"))
    settings = {"HF_ENDPOINT": hub.url, "HF_HOME": tmp_path / "hf", "no_proxy": "127.0.0.1"}
    settings |= {"HF_HUB_CACHE": "", "HF_HUB_OFFLINE": "", "LIKENESS_MEMORY_BUDGET": "200MB"}
    try:
        with Server(tmp_path / "home", **settings) as server:
            lab = fill(Lab(server, tmp_path / "lab"))
            study = "stimuli: images\ndata: people.csv\nmodels:\n  A: lab/tiny\n"
            more = "  B: {model: lab/tiny, layer: block9}\n  C: lab/absent\n  D: vgg16\n"
            expected = {5: 'no layer "block9"', 6: "lab/absent", 7: "of memory"}
            assert_found(lab.mistakes(study + more), expected)
            assert any("not fetched" in row["message"] for row in lab.check(study))
            assert WEIGHTS not in hub.fetched()
            assert [row["model"] for row in lab.run()] == ["A"]
    finally:
        hub.close()


def test_a_client_cannot_pass_for_a_rehearsal(server):
    rdm = server.put_array(np.ones(3), ["pair"])
    with pytest.raises(JobError, match="may not start with") as refusal:
        server.run("Compare", rdms=[rdm], request_id="rehearsal/1")
    assert refusal.value.code == grpc.StatusCode.INVALID_ARGUMENT
