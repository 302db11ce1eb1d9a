"""Small simulated files, under the names that the manual's blocks use."""

import hashlib
import itertools
import json
from pathlib import Path

import numpy as np
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

from examples.simulation.drawings import KINDS, draw
from examples.simulation.faces import TRAITS, draw_face
from examples.simulation.files import write_csv, write_image
from examples.simulation.words import COLOURS, captions
from tests.support import manual_eeg
from tests.support.faces import draw_faces
from tests.support.inversion import save_encoder, tiny_encoder
from tests.support.stylegan import random_generator
from tests.support.synthesis import TINY, save_generator

THINGS = list(itertools.product(list(KINDS)[:4], ["blue", "green", "red"]))
IDS = [f"{kind}-{colour}" for kind, colour in THINGS]
PAIRS = list(itertools.combinations(IDS, 2))
PEOPLE = [f"{group}_{number:02}" for group in ("CB", "S") for number in range(1, 5)]
FACES = [f"{kind}/{number}" for kind in ("familiar", "unfamiliar") for number in range(1, 5)]
PHOTOS = [f"person_{person}/{number}" for person in "abcd" for number in range(1, 4)]
MODELS = "age category clip conv1 conv2 dinov2 fc pixels rdm semantic sgpt vgg visual"


def axis(name, labels, **attributes):
    columns = [{"name": key, "texts": list(values)} for key, values in attributes.items()]
    size = len(labels) * (len(labels) - 1) // 2 if name == "pair" else len(labels)
    return {"name": name, "size": size, "labels": list(labels), "attributes": columns}


def in_subfolders(name, ids):
    return axis(name, ids, subfolder=[each.split("/")[0] for each in ids])


def save_labelled(path, values, *dimensions):
    """With a sidecar, as Likeness writes it."""
    np.save(path, values)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    Path(f"{path}.json").write_text(json.dumps({"sha256": digest, "dimensions": dimensions}))


class Lab:
    """Stimuli lie at fixed points, which every simulated person and model sees with some noise."""

    def __init__(self, folder):
        folder.mkdir(parents=True)
        self.folder = folder
        self.rng = np.random.default_rng(0)
        self.points = self.rng.normal(size=(100, 6))

    def seen(self, stimuli):
        return self.points[:stimuli] + self.rng.normal(0, 0.6, (stimuli, 6))

    def squares(self, stimuli, *leading):
        rdms = [squareform(pdist(self.seen(stimuli))) for _ in np.ndindex(*leading)]
        return np.reshape(rdms, (*leading, stimuli, stimuli))

    def rdms(self, names, *leading, pairs=None):
        pairs = pairs or axis("pair", IDS)
        for name in names.split():
            values = self.squares(len(pairs["labels"]), *(each["size"] for each in leading))
            save_labelled(self.folder / f"{name}.npy", values, *leading, pairs)

    def features(self, names, rows):
        for name in names.split():
            values = np.maximum(self.seen(rows["size"]) @ self.points[:40].T, 0)
            save_labelled(self.folder / f"{name}.npy", values, rows, {"name": "unit", "size": 40})

    def table(self, names, header, rows):
        rows = list(rows)
        for name in names.split():
            write_csv(self.folder / name, header.split(), rows)

    def ratings(self, ids, highest_when_similar=True):
        """Rows of participant, a, b, a rating from 1 to 7, and a reaction time."""
        for person in PEOPLE:
            pairs = itertools.combinations(ids, 2)
            for pair, distance in zip(pairs, pdist(self.seen(len(ids))), strict=True):
                alike = np.clip(round(9 - 1.3 * distance), 1, 7)
                rating = alike if highest_when_similar else 8 - alike
                yield person, *pair, rating, self.rng.integers(150, 3000)

    def photos(self, folder, names):
        for name in names:  # Shaded, so that MTCNN finds them.
            photo = draw_faces(self.rng, 128, 128, [(64, 64, 84, 0)])
            write_image(self.folder / folder / f"{name}.png", photo)

    def faces(self):
        for name in FACES:
            face = draw_face(self.rng.normal(size=TRAITS), self.rng)
            write_image(self.folder / f"faces/{name}.png", face)


def write_stimuli(lab):
    rng = lab.rng
    for name, (kind, colour) in zip(IDS, THINGS, strict=True):
        write_image(lab.folder / f"images/{name}.png", draw(kind, COLOURS[colour], rng))
    lab.faces()
    lab.photos("photos", PHOTOS)
    kinds = ["face", "house"]
    facts = [(it, kinds[n // 6], "fm"[n % 2], rng.integers(20, 80)) for n, it in enumerate(IDS)]
    tables = "categories.csv stimuli.csv items.csv faces.csv"
    lab.table(tables, "id category gender age", facts)
    said = [(it, text) for it in IDS for text in captions(it.split("-")[0], 0, rng)]
    lab.table("captions.csv", "image caption", said)
    lab.table("texts.csv", "id text", [(it, f"A drawing of a {it}.") for it in IDS])
    lab.table("words.csv", "word", [[it] for it in KINDS])
    (lab.folder / "lines.txt").write_text("The dog barks.\nThe cat sleeps.\nIt rains.\n")
    (lab.folder / "nouns.txt").write_text("kite\nraft\nmoth\n")


def write_matrices(lab):
    lab.rdms(MODELS)
    lab.rdms("people seen recalled", axis("participant", PEOPLE))
    lab.rdms("layers", axis("layer", ["conv1", "conv2", "fc"]))
    lab.features("features conv1_2 fc6 new studied", axis("stimulus", IDS))
    savemat(lab.folder / "people.mat", {"rdms": lab.squares(len(IDS), len(PEOPLE)).T})
    study = "stimuli: images\ndata: people.mat\nmodels: [dinov2-small, pixels]\n"
    (lab.folder / "study.yaml").write_text(study)


def write_trials(lab):
    rng = lab.rng
    lab.table("trials.csv pairs.csv", "participant a b rating rt", lab.ratings(IDS))
    known = itertools.product(PEOPLE, IDS, [1])
    lab.table("known.csv", "participant stimulus known", known)
    shown = [(person, *rng.choice(IDS, 3, replace=False)) for person in PEOPLE * 40]
    lab.table("choices.csv", "participant head winner loser", shown)
    cells = itertools.product(PEOPLE, ["CLIP", "VGG"], ["memory", "perception"])
    scores = [(*cell, cell[0].split("_")[0], rng.random()) for cell in cells]
    lab.table("scores.csv", "participant model task group score", scores)
    answers = [(*trial, rng.integers(2)) for trial in itertools.product(PEOPLE, IDS)]
    lab.table("naming.csv", "participant stimulus correct", answers)
    lab.table("groups.csv", "participant group", [(it, it.split("_")[0]) for it in PEOPLE])


def write_generators(lab):
    """In the published files' layouts, but tiny and with random weights: they draw no faces."""
    generator = random_generator(**TINY)
    save_generator(lab.folder / "stylegan2-ffhq-config-f.pt", generator)
    save_encoder(lab.folder / "e4e_ffhq_encode.pt", tiny_encoder(generator), generator)


def write_common(lab):
    write_generators(lab)
    write_stimuli(lab)
    write_matrices(lab)
    write_trials(lab)
    manual_eeg.write_bids(lab.folder, lab.rng)
    manual_eeg.write_epochs(lab.folder, lab.rng)
    manual_eeg.write_plain_epochs(lab.folder, lab.rng)
