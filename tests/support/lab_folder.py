"""A small lab's folder of simulated files, for `likeness init` and `likeness run --check`."""

import itertools
import json
import uuid

import numpy as np
from PIL import Image
from scipy.spatial.distance import pdist, squareform

from examples.simulation.bids import write_participant
from examples.simulation.eeg import Epochs, Sampling
from examples.simulation.files import write_csv, write_image
from tests.e2e.tiny_models import TinyTransformer
from tests.support.report import read_csv
from tests.support.server import Client

IDS = [f"item{number}" for number in range(1, 9)]
POINTS = np.random.default_rng(0).normal(size=(len(IDS), 2))
DISTANCES = squareform(pdist(POINTS))
# A study of the files of Lab.filled.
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


class Lab:
    """The command line in a project of its own, and a folder."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.project = f"p{uuid.uuid4().hex[:12]}"
        self.rng = np.random.default_rng(1)
        self.client = Client(f"unix:{server.socket}", [("likeness-project", self.project)])
        folder.mkdir()

    def filled(self):
        self.images()
        self.people()
        self.matrix("truth.csv")
        TinyTransformer().save(self.folder / "tiny")
        return self

    def cli(self, *words, **options):
        return self.server.cli("--project", self.project, *words, cwd=self.folder, **options)

    def check(self, study=None, status=0):
        if study is not None:
            (self.folder / "study.yaml").write_text(study)
        return json.loads(self.cli("run", "study.yaml", "--check", "--json", status=status).stdout)

    def mistakes(self, study=None):
        rows = self.check(study, status=2)
        return [(row["line"], row["message"]) for row in rows if row["status"] == "mistake"]

    def run(self, table="evaluate"):
        self.cli("run", "study.yaml", "--out", "../report")
        return read_csv(self.folder.parent / f"report/tables/{table}.csv")

    def images(self, name="images", ids=IDS):
        for each in ids:
            pixels = self.rng.integers(0, 256, (8, 8, 3), np.uint8)
            write_image(self.folder / name / f"{each}.png", Image.fromarray(pixels))

    def table(self, name, header, rows):
        write_csv(self.folder / name, header, rows)

    def matrix(self, name, ids=IDS, values=DISTANCES):
        self.table(name, ["", *ids], [[each, *row] for each, row in zip(ids, values, strict=True)])

    def judged(self):
        """A participant's (a, b, distance), for each pair."""
        pairs = itertools.combinations(range(len(IDS)), 2)
        return [(IDS[a], IDS[b], DISTANCES[a, b] + self.rng.random()) for a, b in pairs]

    def people(self, name="people.csv"):
        rows = [(f"p{person}", *pair) for person in range(4) for pair in self.judged()]
        self.table(name, ["participant", "a", "b", "dissimilarity"], rows)

    def bids(self, name="bids"):
        """Three participants' recordings, with 12 trials of each of two conditions."""
        sampling = Sampling(channels=4, rate=50, start=-0.1, samples=20)
        for number in range(3):
            volts = self.rng.normal(0, 1e-5, (24, 4, 20)).astype(np.float32)
            epochs = Epochs(volts, np.arange(24) % 2, np.ones(24, int))
            write_participant(self.folder / name, f"sub-{number}", epochs, sampling, self.rng)
