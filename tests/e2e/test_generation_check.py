"""`faces check`. Expected values are worked out from its images, with SciPy and by enumeration."""

import itertools

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr

from examples.simulation.files import write_image
from tests.e2e.tiny_models import TinyTransformer
from tests.support.generation import Studio, scores
from tests.support.mappers import stored
from tests.support.messages import output
from tests.support.report import read_csv
from tests.support.server import columns
from tests.support.stylegan import random_generator

MAPPER = {"name": "m"}


@pytest.fixture(scope="module")
def studio(server, tmp_path_factory):
    studio = Studio(server, tmp_path_factory.mktemp("check") / "lab")
    studio.train(name="m")
    return studio


def check(studio, mapper=MAPPER, **fields):
    return studio.client.run("CheckMapper", mapper=mapper, **{"permutations": 1000} | fields)


def flat(pixels):
    return pixels.reshape(len(pixels), -1).astype(float)


def figures(distances, own):
    """Higher is better in each."""
    ranks = (distances <= distances[range(len(own)), own][:, None]).sum(1)
    return {
        "first": np.mean(ranks == 1),
        "top_5": np.mean(ranks <= 5),
        "median_rank": -np.median(ranks),
        "pairwise": np.mean(len(own) - ranks) / (len(own) - 1),
    }


def test_true_pairs_give_a_mapper_that_works_and_shuffled_ones_stay_at_chance(studio):
    checked = check(studio)
    assert scores(checked)["first"] >= 0.5
    assert scores(checked, "p")["first"] == 1 / 1001
    assert scores(checked, "n_seen")["first"] == 0
    assert checked.finding.startswith("The mapper works.")
    for seed in range(2):
        control = check(studio, stored(studio.train(shuffled=True, seed=seed)))
        assert scores(control)["first"] <= 0.05  # Chance gives 6 of 100 once in 2,000 times.
        assert scores(control)["pairwise"] == pytest.approx(0.5, abs=0.05)
        assert control.finding.startswith("This check does not show that the mapper works.")


@pytest.mark.parametrize(
    ("seed", "count", "distance"), [(0, 7, "cosine"), (1, 6, "correlation"), (2, 7, "euclidean")]
)
def test_figures_equal_those_from_all_permutations_of_the_images(studio, seed, count, distance):
    weak = stored(studio.train(samples=7, steps=0, held_out_share=0, seed=seed))
    options = {"distance": f"DISTANCE_{distance.upper()}", "measure": "MEASURE_SPEARMAN"}
    checked = check(studio, weak, samples=count, seed=seed, permutations=20_000, **options)
    generated, originals = (flat(studio.pixels(checked, it)) for it in ("generated", "originals"))
    distances = cdist(generated, originals, distance)
    orders = [list(order) for order in itertools.permutations(range(count))]
    seen, *_ = every = [figures(distances, order) for order in orders]
    assert 0.5 < seen["pairwise"] < 1
    for measure, value in seen.items():
        null = np.array([each[measure] for each in every])
        assert scores(checked)[measure] == pytest.approx(abs(value))
        assert scores(checked, "p")[measure] == pytest.approx(np.mean(null >= value), abs=0.015)
        if measure != "median_rank":
            assert scores(checked, "chance")[measure] == pytest.approx(null.mean())
    ranks = columns(output(checked, "ranks"))
    assert ranks["rank"] == list((distances <= distances.diagonal()[:, None]).sum(1))
    assert ranks["nearest"] == [ranks["stimulus"][it] for it in distances.argmin(1)]
    agreement = spearmanr(pdist(generated, distance), pdist(originals, distance)).statistic
    assert columns(output(checked, "agreement"))["value"] == [pytest.approx(agreement)]


def test_tie_is_no_hit_and_three_faces_have_no_agreement(studio):
    studio.people("one", "ab", photos=1)
    twin = (studio.folder / "one/a/1.png").read_bytes()
    (studio.folder / "one/a/2.png").write_bytes(twin)
    studio.cli("faces", "check", "one", "--mapper", "m", "--group-by", "none", "--out", "tie.csv")
    assert [row["rank"] for row in read_csv(studio.folder / "tie.ranks.csv")] == ["2", "2", "1"]
    assert read_csv(studio.folder / "tie.agreement.csv")[0]["value"] == ""


def test_each_identity_must_retrieve_the_mean_of_its_photos(studio):
    people = ["p2", "p10", "Zoë", "a b", "7"]
    studio.people("people", people)
    flags = ["--measure", "spearman", "--out", "people.csv"]  # Subfolders are people unasked.
    assert "own identity" in " ".join(
        studio.cli("faces", "check", "people", "--mapper", "m", *flags).stdout.split()
    )
    generated = flat(studio.read(f"people.generated/{it}.png" for it in people))
    means = [flat(studio.read(f"people/{it}/{n}.png" for n in (1, 2, 3))).mean(0) for it in people]
    distances = cdist(generated, means, "cosine")
    expected = (distances <= distances.diagonal()[:, None]).sum(1)
    ranks = {row["stimulus"]: row["rank"] for row in read_csv(studio.folder / "people.ranks.csv")}
    assert [int(ranks[it]) for it in people] == list(expected)
    agreement = spearmanr(pdist(generated, "cosine"), pdist(means, "cosine")).statistic
    (row,) = read_csv(studio.folder / "people.agreement.csv")
    assert float(row["value"]) == pytest.approx(agreement)


def test_names_that_look_like_files_are_read_as_in_other_jobs(studio):
    studio.people("filed", ["a.jpg", "b.jpg.png", "c", "d"], photos=1)
    check_them = ["faces", "check", "filed", "--mapper", "m", "--out", "filed.csv"]
    studio.cli(*check_them, "--group-by", "subfolder")
    ranks = read_csv(studio.folder / "filed.ranks.csv")
    assert [row["stimulus"] for row in ranks] == ["a", "b.jpg", "c", "d"]

    for name, person in [("x.png", "c"), ("x.jpg.png", "d")]:
        write_image(
            studio.folder / "pair" / name, Image.open(studio.folder / f"filed/{person}/1.png")
        )
    photos = {"digest": studio.client.import_path("stimuli", studio.folder / "pair").digest}
    originals = studio.pixels(check(studio, stimuli=photos), "originals")
    assert np.array_equal(originals, studio.read(["pair/x.png", "pair/x.jpg.png"]))


def test_people_who_were_in_the_training_are_counted_and_withhold_the_verdict(studio):
    studio.people("known", [f"k{n}" for n in range(12)], photos=2)
    options = ["--generator", "painter", "--aligned", "--inversion-steps", 40, "--steps", 0]
    studio.cli("faces", "train", "known", "--model", "pixels", *options, "--name", "knowing")
    for person in range(8):  # Under new ids.
        image = Image.open(studio.folder / f"known/k{person}/1.png")
        write_image(studio.folder / f"mixed/k{person}/again.png", image)
    studio.people("mixed", ["new"], photos=1)
    done = studio.cli("faces", "check", "mixed", "--mapper", "knowing", "--out", "mixed.csv")
    assert done.stdout.startswith("This check cannot tell")
    assert read_csv(studio.folder / "mixed.csv")[0]["n_seen"] == "8"
    assert [row["seen"] for row in read_csv(studio.folder / "mixed.ranks.csv")] == list("111111110")
    generated = studio.cli("faces", "generate", "mixed", "--mapper", "knowing")
    assert "of these 9 identities" in " ".join(generated.stderr.split())

    studio.images("flat", "xyz")
    studio.table("who.csv", ["id", "Subfolder"], [("x", "k3"), ("y", "new"), ("z", "k5")])
    studio.cli("import", "stimuli", "flat", "--attributes", "who.csv", "--name", "capital")
    checked = check(studio, {"name": "knowing"}, stimuli={"name": "capital"}, group_by="none")
    assert columns(output(checked, "ranks"))["seen"] == [1, 0, 1]


def test_judge_gives_its_own_figures_whatever_the_size_of_the_photos(studio):
    TinyTransformer().save(studio.folder / "tiny")
    studio.cli("models", "add", "tiny", "--name", "tiny")
    network = stored(studio.train(model={"name": "tiny"}, samples=100, steps=0))
    studio.people("large", "abcde", photos=1)
    for path in studio.folder.glob("large/*/*.png"):
        Image.open(path).resize((40, 40), Image.BICUBIC).save(path)
    photos = {"digest": studio.client.import_path("stimuli", studio.folder / "large").digest}
    checked = check(studio, network, stimuli=photos, judge={"name": "pixels"})
    first, second = columns(output(checked, "agreement"))["network"]
    assert ("tiny" in first, "pixels" in second) == (True, True)
    shrunk = [
        np.asarray(Image.open(studio.folder / f"large/{it}/1.png").resize((16, 16), Image.BICUBIC))
        for it in "abcde"
    ]
    distances = cdist(flat(studio.pixels(checked, "generated")), flat(np.array(shrunk)), "cosine")
    assert scores(checked, judge=1)["pairwise"] == figures(distances, range(5))["pairwise"]


@pytest.mark.parametrize("command", ["check", "generate"])
def test_another_model_layer_or_generator_is_refused(studio, command):
    studio.add_generator("other", random_generator(1, side=16, units=12, channels=(8, 8, 8)))
    TinyTransformer().save(studio.folder / "tiny")
    studio.people("few", "abc", photos=1)
    words = ["faces", command, "few", "--mapper"]
    assert "Leave out model" in studio.refusal(*words, "m", "--model", "tiny")
    assert "Leave out layer" in studio.refusal(*words, "m", "--layer", "fc7")
    assert "Leave out generator" in studio.refusal(*words, "m", "--generator", "other")
    assert "not a face mapper" in studio.refusal(*words, "painter")
    assert '"who"' in studio.refusal(*words, "m", "--group-by", "who")
    studio.cli(*words, "m", "--model", "pixels", "--generator", "painter.pt")


def test_check_of_one_face_is_refused(studio):
    studio.people("alone", "a")
    words = ["faces", "check", "alone", "--mapper", "m"]
    assert "has 1" in studio.refusal(*words, "--group-by", "subfolder")
    assert "too few for it to name" in studio.refusal(*words)
    words += ["--group-by", "none"]
    assert "without photos" in studio.refusal(*words, "--samples", 5)
    assert "no photos are aligned" in studio.refusal(*words, "--no-face", "whole-image")
