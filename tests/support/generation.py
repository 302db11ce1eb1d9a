"""A tiny generator with random weights, which draws no faces, and mappers from pixels to it."""

import json

import numpy as np
import torch
from PIL import Image

from examples.simulation.files import write_image
from tests.support.lab_folder import Lab
from tests.support.messages import output
from tests.support.server import Client, JobError, columns
from tests.support.stylegan import random_generator, to_bytes
from tests.support.synthesis import download_files, pixels_of, save_generator

SIZES = {"side": 16, "units": 12, "depth": 2, "channels": (32, 32, 16)}
GENERATOR = random_generator(**SIZES)
PAINTER, PIXELS = {"name": "painter"}, {"name": "pixels"}
SMALL = {"hidden_units": 16, "components": 8}


class Studio(Lab):
    """Has the generator as painter.pt, and stored as "painter"."""

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.connect()
        self.add_generator("painter", GENERATOR)

    def connect(self):
        self.client = Client(f"unix:{self.server.socket}", [("likeness-project", self.project)])

    def add_generator(self, name, generator):
        save_generator(self.folder / f"{name}.pt", generator)
        self.cli("models", "add", f"{name}.pt", "--architecture", "stylegan2", "--name", name)

    def start_training(self, **fields):
        usual = {"generator": PAINTER, "model": PIXELS, "samples": 200, "steps": 20} | SMALL
        return self.client.call("TrainMapper", **usual | fields)

    def train(self, **fields):
        return self.client.wait(self.start_training(**fields))

    def people(self, name, people, photos=3):
        """A subfolder for each person, of images whose latents lie near one another."""
        for person in people:
            z = self.rng.normal(size=GENERATOR.units)
            near = z + self.rng.normal(0, 0.2, (photos, GENERATOR.units))
            for number, pixels in enumerate(drawn(to_w(near)), 1):
                path = self.folder / name / f"{person}/{number}.png"
                write_image(path, Image.fromarray(pixels))

    def pixels(self, result, name=""):
        return pixels_of(download_files(self.client, output(result, name)))

    def read(self, paths):
        return pixels_of(self.folder / path for path in paths)

    def refusal(self, *words):
        return " ".join(self.cli(*words, status=2).stderr.split())

    def record(self, name):
        pieces = self.client.call("Export", data={"name": name})
        return json.loads(b"".join(it.content for it in pieces if it.suffix == "/config.json"))

    def versions(self, name):
        items = self.client.call("ListItems", all_versions=True).items
        return [item.version for item in items if item.name.endswith(f"/models/{name}")]


def to_w(z):
    return GENERATOR.to_w(torch.tensor(z, dtype=torch.float32)).numpy()


def drawn(latents):
    """By the PyTorch reference."""
    return to_bytes(GENERATOR(torch.tensor(np.asarray(latents), dtype=torch.float32)))


def scores(checked, column="value", judge=0):
    """{measure: that column}, by the mapper's network or else by the judge."""
    table = columns(checked.outputs[0])
    rows = slice(4 * judge, 4 * judge + 4)
    return dict(zip(table["measure"][rows], table[column][rows], strict=True))


def failure(client, operation):
    try:
        client.wait(operation)
    except JobError as error:
        return error
    raise AssertionError("The job did not fail.")
