"""`faces generate`, its contact sheet, and the three commands as steps of a study.

Expected images come from the PyTorch generator of tests/support/stylegan.py.
"""

import itertools
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from examples.simulation.files import write_image
from tests.e2e.tiny_models import TinyTransformer
from tests.support.generation import GENERATOR, SIZES, Studio, drawn, to_w
from tests.support.report import Report, read_csv
from tests.support.stylegan import random_generator
from tests.support.svg import SVG, picture

PEOPLE = ["ann", "bo", "cy", "di", "ed"]
STUDY = """steps:
  mapper:
    faces-train: {generator: painter.pt, model: pixels, samples: 150, steps: 10, hidden_units: 8}
  works:
    faces-check: {mapper: mapper, samples: 12, permutations: 100}
  generated:
    faces-generate: {stimuli: photos, mapper: mapper, group_by: subfolder, name: generated}
  rated:
    ratings: {trials: ratings.csv, stimuli: generated, higher_is: dissimilar}
  fit:
    evaluate:
      data: rated
      models: {Pixels: {rdm: {features: {embed: {stimuli: generated, model: pixels}}}}}
      bootstrap: none
"""


@pytest.fixture(scope="module")
def studio(server, tmp_path_factory):
    studio = Studio(server, tmp_path_factory.mktemp("generate") / "lab")
    studio.train(name="m")
    studio.people("photos", PEOPLE)
    studio.cli("embed", "photos", "--model", "pixels", "--out", "x.npy")
    studio.cli("faces", "map", "x.npy", "--mapper", "m", "--out", "each.npy")
    return studio


def generate(studio, *words):
    return studio.cli("faces", "generate", *words)


def assert_drawn(studio, folder, ids, latents):
    files = [path for path in (studio.folder / folder).rglob("*") if path.is_file()]
    assert sorted(files) == sorted(studio.folder / folder / f"{it}.png" for it in ids)
    assert np.abs(studio.read(f"{folder}/{it}.png" for it in ids) - drawn(latents)).max() <= 1
    assert all(b"trainedAlgorithmicMedia" in path.read_bytes() for path in files)


def mean_latents(studio):
    return np.load(studio.folder / "each.npy").reshape(len(PEOPLE), 3, -1).mean(1)


def cells_of(sheet):
    """{id: its thumbnails, from the top}"""
    return {
        group.find(f"{SVG}title").text: [picture(it) for it in group.iter(f"{SVG}image")]
        for group in ElementTree.parse(sheet).iter(f"{SVG}g")
    }


def test_latents_of_any_space_become_a_folder_of_marked_images(studio):
    z = studio.rng.normal(size=(3 * GENERATOR.rows, GENERATOR.units))
    plus = to_w(z).reshape(3, GENERATOR.rows, -1)
    for name, given, meant, flags in [
        ("w", to_w(z[:3]), to_w(z[:3]), []),
        ("plus", plus, plus, []),
        ("z", z[:3], to_w(z[:3]), ["--space", "z"]),
    ]:
        np.save(studio.folder / f"{name}.npy", given)
        generate(
            studio, "--generator", "painter", "--latents", f"{name}.npy", "--out", name, *flags
        )
        assert_drawn(studio, name, "123", meant)


def test_photos_and_their_saved_features_give_the_same_images(studio):
    ids = [f"{person}/{n}" for person in PEOPLE for n in (1, 2, 3)]
    for out, source in [("of-photos", ["photos"]), ("of-features", ["--features", "x.npy"])]:
        generate(studio, *source, "--mapper", "m", "--out", out)
        assert_drawn(studio, out, ids, np.load(studio.folder / "each.npy"))


def test_identity_is_drawn_from_its_mean_latent_and_a_morph_from_the_line_between(studio):
    grouped = ["photos", "--mapper", "m", "--group-by", "subfolder"]
    means = mean_latents(studio)
    generate(studio, *grouped, "--out", "people")
    assert_drawn(studio, "people", PEOPLE, means)
    np.testing.assert_allclose(np.load(studio.folder / "people.latents.npy"), means, atol=1e-5)
    generate(studio, *grouped, "--morph", "ed,bo", "--frames", 4, "--out", "morph")
    frames = [f"frame{n}" for n in range(1, 5)]
    assert_drawn(studio, "morph", frames, np.linspace(means[4], means[1], 4))
    assert 'Did you mean "ann"?' in studio.refusal(
        "faces", "generate", *grouped, "--morph", "an,bo"
    )


def test_images_never_replace_their_photos_and_earlier_ones_are_pointed_out(studio):
    before = studio.read(["photos/ann/1.png"])
    words = ["photos", "--mapper", "m"]
    assert "Give another folder" in studio.refusal(
        "faces", "generate", *words, "--out", "./photos/"
    )
    assert np.array_equal(studio.read(["photos/ann/1.png"]), before)
    morph = [*words, "--morph", "ann/1,bo/1", "--out", "twice/"]
    assert "from before" not in generate(studio, *morph, "--frames", 5).stderr
    assert "2 other images from before" in generate(studio, *morph, "--frames", 3).stderr


def test_saved_features_keep_their_origin_and_another_is_refused(studio):
    TinyTransformer().save(studio.folder / "tiny")
    train = ["--generator", "painter", "--samples", 30, "--steps", 0, "--name", "of-tiny"]
    studio.cli("faces", "train", "--model", "tiny", "--layer", "block1", *train)

    def attempt(*flags, status=2, sidecar=True):
        studio.cli("embed", "photos", "--model", *flags, "--out", "other.npy")
        if not sidecar:
            (studio.folder / "other.npy.json").unlink()
        words = ["faces", "generate", "--features", "other.npy", "--mapper", "of-tiny"]
        return " ".join(studio.cli(*words, status=status).stderr.split())

    attempt("tiny", "--layer", "block1", status=0)
    origin = json.loads((studio.folder / "other.npy.json").read_text())["dimensions"][1]["origin"]
    assert (origin["model"], origin["layer"], len(origin["fingerprint"])) == ("tiny", "block1", 64)
    assert "not from layer block1" in attempt("tiny", "--layer", "block2")
    assert "an untrained" in attempt("tiny", "--layer", "block1", "--untrained")
    assert "background=black" in attempt("tiny", "--layer", "block1", "--background", "black")
    assert "has 768 units" in attempt("pixels")
    assert "--features-model" in attempt("tiny", "--layer", "block1", sidecar=False)


def test_mapper_finds_its_generator_by_its_weights_or_says_that_it_is_gone(studio, tmp_path):
    studio.cli("export", "m", "--out", tmp_path / "mapper")
    other = Studio(studio.server, tmp_path / "lab")
    other.cli("rm", "painter")
    other.add_generator("painter", random_generator(1, **SIZES))
    shutil.copytree(studio.folder / "photos", other.folder / "photos")
    words = ["photos", "--mapper", tmp_path / "mapper", "--group-by", "subfolder", "--out", "out"]
    generate(other, *words)  # The file that it was added from is still stored.
    assert_drawn(other, "out", PEOPLE, mean_latents(studio))

    other.project = "elsewhere"
    assert "is not in this project" in other.refusal("faces", "generate", *words)


def test_sheet_shows_each_image_under_its_own_original_and_ids_stay_text(studio):
    ids = ["<b>&amp;", "a name that is far too long for the cell that it is to stand under", "é"]
    studio.people("odd", ids, photos=1)
    generate(studio, "odd", "--mapper", "m", "--group-by", "subfolder", "--out", "sheeted")
    cells = cells_of(studio.folder / "sheeted.sheet.svg")
    assert sorted(cells) == sorted(ids)
    for row, pattern in enumerate(["odd/{}/1.png", "sheeted/{}.png"]):
        images = studio.read(pattern.format(it) for it in ids)
        for index, name in enumerate(ids):
            shown = np.asarray(cells[name][row].resize((16, 16)))
            assert np.abs(images - shown).mean((1, 2, 3)).argmin() == index


def test_sheet_of_many_images_says_that_it_shows_the_first(studio):
    for number in range(103):
        write_image(studio.folder / f"many/{number}.png", Image.new("RGB", (16, 16), (number,) * 3))
    generate(studio, "many", "--mapper", "m", "--out", "lots")
    sheet = studio.folder / "lots.sheet.svg"
    assert list(cells_of(sheet)) == [str(number) for number in range(100)]
    assert "The first 100 of 103 are shown." in sheet.read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--mapper m", "Give one thing"),
        ("photos --features x.npy --mapper m", "Give one thing"),
        ("photos", "mapper is required"),
        ("--samples 2", "generator is required"),
        ("--samples 2 --generator painter --temperature 1", "is for photos or features"),
        ("photos --mapper m --frames 3", "is for a morph"),
        ("photos --mapper m --morph ann/1", "two ids"),
        ("photos --mapper m --space z", "is for latents"),
        ("--latents x.npy --generator painter", "They are features"),
    ],
)
def test_options_that_do_not_go_together_are_refused(studio, flags, words):
    assert words in studio.refusal("faces", "generate", *flags.split())


def test_a_mistyped_generator_is_told_the_stored_name(studio):
    refusal = studio.refusal("faces", "generate", "--generator", "paintre", "--samples", 1)
    assert 'Did you mean "painter"?' in refusal


@pytest.fixture
def lab(server, tmp_path):
    lab = Studio(server, tmp_path / "lab")
    lab.people("photos", PEOPLE)
    pairs = list(itertools.combinations(PEOPLE, 2))
    rows = [(f"simulated{n}", *pair, lab.rng.random()) for n in range(3) for pair in pairs]
    lab.table("ratings.csv", ["participant", "a", "b", "rating"], rows)
    return lab


def test_study_generates_faces_that_later_steps_embed_and_rate(lab):
    (lab.folder / "study.yaml").write_text(STUDY)
    assert [row["model"] for row in lab.run("fit")] == ["Pixels"]
    folder = lab.folder.parent / "report"
    report = Report(folder)
    assert "The mapper works." in report.text
    assert list(cells_of(folder / "figures/generated.svg")) == PEOPLE
    assert [len(it) for it in cells_of(folder / "figures/works-generated.svg").values()] == [2] * 12
    assert len(read_csv(folder / "tables/works-ranks.csv")) == 12
    lab.cli("export", "generated", "--out", "to-rate")
    assert sorted(path.stem for path in (lab.folder / "to-rate").glob("*.png")) == PEOPLE


def rehearsed(rows):
    return {row["step"].split()[-1] for row in rows if row["status"] == "rehearsed"}


def test_check_of_a_study_reaches_the_steps_after_generation_and_draws_nothing(lab):
    rows = lab.check(STUDY.replace("samples: 150", "samples: 3000"))
    assert {row["status"] for row in rows} <= {"read", "note", "rehearsed", "unchecked"}
    assert {"mapper", "works", "generated", "rated", "fit"} <= rehearsed(rows)
    assert [item.name.split("/")[-1] for item in lab.client.call("ListItems").items] == ["painter"]

    lab.people("others", "abcdefgh", photos=1)
    on_photos = STUDY.replace("samples: 150", "stimuli: others, aligned: true")
    assert "fit" in rehearsed(lab.check(on_photos))


@pytest.mark.parametrize(
    ("sound", "mistaken", "line", "words"),
    [
        ("samples: 150", "samples: 150, layer: fc7", 3, 'no layer "fc7"'),
        ("samples: 150", "samples: 150, align: box", 2, "mtcnn"),
        ("group_by: subfolder", "group_by: who", 7, '"who"'),
        ("group_by: subfolder", "group_by: subfolder, morph: [ann, bob]", 6, '"bob"'),
        ("group_by: subfolder", "group_by: subfolder, morph: [ann, bo]", 8, '"ann"'),
    ],
)
def test_check_of_a_study_finds_a_mistake_in_or_after_generation(lab, sound, mistaken, line, words):
    ((found, message),) = lab.mistakes(STUDY.replace(sound, mistaken))
    assert found == line
    assert words in message
