"""`likeness run --check`: every mistake at once, and none that is not one."""

import itertools
import json

import numpy as np
import pytest

from tests.e2e.tiny_models import TinyTransformer
from tests.e2e.tiny_text_models import Bert
from tests.support.access import SharedServer
from tests.support.hub import WEIGHTS, MockHub
from tests.support.lab_folder import DISTANCES, IDS, SOUND, Lab
from tests.support.server import Server, message_class, run_cli

EEG = """steps:
  epochs:
    preprocess: {recordings: bids, tmin: -0.1, tmax: 0.2, low_pass: 10}
  scores:
    decode: {epochs: epochs, iterations: 5}
  test:
    cluster-test: {maps: scores, chance: 0.5}
"""


@pytest.fixture
def lab(server, tmp_path):
    return Lab(server, tmp_path / "lab").filled()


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
    lab.table("long.csv", ["id", "text"], [(each, "a dog " * 999) for each in IDS])
    models = {
        "{model: bert, stimuli: long.csv}": "tokens",
        "{model: tiny, layer: block9}": 'no layer "block9"',
        "{model: tiny, distanse: cosine}": 'Did you mean "distance"?',
        "resnet5O": 'Did you mean "resnet50"?',
        "alexnet": "likeness models add",
        "bert": "takes texts",
        "{model: tiny, stimuli: damaged}": "2 images cannot be read",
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
        ("iterations: 5", "tmin: 3", 5, "No sample lies between"),
        ("chance: 0.5", "chance: 0.5, where: layer=1", 7, "layer"),
    ],
)
def test_what_the_eeg_lacks_is_found(lab, old, new, line, words):
    lab.bids()
    assert_found(lab.mistakes(EEG.replace(old, new)), {line: words})


def test_a_plain_run_lists_the_mistakes_on_real_data_before_it_embeds(lab):
    study = SOUND.replace("truth.csv", "junk.npy").replace("pixels", "{model: tiny, layer: nine}")
    (lab.folder / "junk.npy").write_text("not an array")
    (lab.folder / "study.yaml").write_text(study)
    refusal = lab.cli("run", "study.yaml", "--out", "report", status=2).stderr
    assert "line 5" in refusal and "line 6" in refusal
    assert json.loads(lab.cli("ls", "--json").stdout) == []


@pytest.mark.parametrize("has_room", [True, False])
def test_the_check_before_a_run_repeats_no_import(lab, has_room):
    lab.bids()
    if not has_room:  # The files fit, but not what is read from them.
        size = sum(file.stat().st_size for file in (lab.folder / "bids").rglob("*.*"))
        lab.cli("admin", "quota", lab.project, "--storage", f"{size + 4000}B")
    (lab.folder / "study.yaml").write_text(EEG)
    done = lab.cli("run", "study.yaml", "--out", "../report", status=0 if has_room else 1)
    assert has_room or 'step "import bids"' in done.stderr
    computed = [
        job
        for job in lab.client.call("ListOperations", page_size=100).operations
        if message_class("JobMetadata").FromString(job.metadata.value).command == "import"
        and not message_class("Result").FromString(job.response.value).cached
    ]
    assert len(computed) == 1


def test_rows_that_only_real_numbers_select_refuse_no_study(lab):
    """On any features but its own, the model `Same` would predict the data far less well."""
    lab.cli("embed", "images", "--model", "pixels", "--out", "../features.npy")
    lab.cli("rdm", "../features.npy", "--out", "../rdm.npy")
    seen = np.load(lab.folder / "../rdm.npy")[np.triu_indices(len(IDS), 1)]
    pairs = list(itertools.combinations(IDS, 2))
    noisy = [seen + lab.rng.normal(0, seen.std() / 10, len(seen)) for _ in range(4)]
    rows = [
        (f"p{i}", *pair, far) for i in range(4) for pair, far in zip(pairs, noisy[i], strict=True)
    ]
    lab.table("people.csv", ["participant", "a", "b", "dissimilarity"], rows)
    study = """stimuli: images
data: people.csv
models: {Same: {model: pixels, size: 8}, Again: {model: pixels, size: 8, distance: correlation}}
steps:
  test: {anova: {tables: evaluate.participants, within: model, where: score>0.6}}
"""
    assert any("may fail" in row["message"] for row in lab.check(study))
    assert lab.run("test")


def test_trials_that_only_the_run_drops_refuse_no_study(lab):
    """The labels fit the trials that are left after rejection, which a stand-in cannot know."""
    lab.bids()
    rejecting = ("--tmin", -0.1, "--tmax", 0.2, "--reject", "eog=150uV")
    lab.cli("preprocess", "bids/sub-0", *rejecting, "--low-pass", 20, "--out", "kept.npy")
    kept = len(np.load(lab.folder / "kept.npy"))
    assert kept < 24
    lab.table("labels.csv", ["condition"], [["ab"[trial % 2]] for trial in range(kept)])
    rows = lab.check("""steps:
  epochs: {preprocess: {recordings: bids/sub-0, tmin: -0.1, tmax: 0.2, reject: eog=150uV}}
  scores: {decode: {epochs: epochs, iterations: 5, labels: labels.csv}}
""")
    assert any(row["status"] == "unchecked" and "may fail" in row["message"] for row in rows)
    lab.cli("run", "study.yaml", "--out", "report")


def test_layers_and_memory_are_checked_without_fetching_weights(tmp_path):
    hub = MockHub(TinyTransformer().save(tmp_path / "model"))
    settings = {"HF_ENDPOINT": hub.url, "HF_HOME": tmp_path / "hf", "no_proxy": "127.0.0.1"}
    settings |= {"HF_HUB_CACHE": "", "HF_HUB_OFFLINE": "", "LIKENESS_MEMORY_BUDGET": "200MB"}
    try:
        with Server(tmp_path / "home", **settings) as server:
            lab = Lab(server, tmp_path / "lab").filled()
            study = "stimuli: images\ndata: people.csv\nmodels:\n  A: lab/tiny\n"
            more = "  B: {model: lab/tiny, layer: block9}\n  C: lab/absent\n  D: vgg16\n"
            expected = {5: 'no layer "block9"', 6: "lab/absent", 7: "of memory"}
            assert_found(lab.mistakes(study + more), expected)
            head = "  B: {features: all.logits}\nsteps:\n"
            head += "  all: {embed: {stimuli: images, model: lab/tiny, layers: all}}\n"
            assert any("Only the weights" in row["message"] for row in lab.check(study + head))
            assert any("not fetched" in row["message"] for row in lab.check(study))
            assert WEIGHTS not in hub.fetched()
            assert [row["model"] for row in lab.run()] == ["A"]
    finally:
        hub.close()


def test_a_reader_s_check_covers_the_text_and_says_so(lab, tmp_path):
    with SharedServer(tmp_path) as shared:
        token = shared.user(default="reader").secret
        reader = shared.environment | {"LIKENESS_SERVER": shared.address, "LIKENESS_TOKEN": token}
        for study, status, words in (
            (SOUND, 0, "Its data was not checked"),
            (SOUND.replace("layer:", "layr:"), 2, '"layr"'),
        ):
            (lab.folder / "study.yaml").write_text(study)
            done = run_cli(reader, "run", lab.folder / "study.yaml", "--check", status=status)
            assert words in done.stderr
