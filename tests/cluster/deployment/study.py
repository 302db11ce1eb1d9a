"""A small study that needs every service, and the libraries that they load at run time."""

import csv

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.spatial.distance import pdist, squareform

from tests.e2e.tiny_models import TinyResNet
from tests.support.embedding import save_photos
from tests.support.stylegan import random_generator, to_bytes
from tests.support.synthesis import TINY, pixels_of, random_w_plus, save_generator


def check_study(folder, cli):
    """The people's RDMs are NumPy's and SciPy's of the network, so each model's score is known."""
    paths = save_photos(folder / "images", [(48, 48)] * 7, np.random.default_rng(1), "bmp")
    images = [Image.open(path) for path in paths]
    network = TinyResNet()
    network.save(folder / "network")
    people = pdist(network.features(images)["pool"], "cosine")
    pixels = pdist([np.asarray(image, float).ravel() for image in images], "cosine")
    np.savez(folder / "people.npz", rdms=np.stack([squareform(people * k) for k in (1, 2, 3)]))
    epochs = np.random.default_rng(2).normal(size=(12, 3, 4))
    epochs[:6] += 20  # So far apart that no trial is mistaken.
    np.savez(folder / "epochs.npz", x=epochs, y=np.repeat([1, 2], 6))
    study = {
        "stimuli": "images",
        "data": "people.npz",
        "models": {"Network": {"model": "network", "layer": "pool"}, "Pixels": "pixels"},
        "evaluate": {"measure": "pearson", "resamples": 50, "permutations": 50},
        "steps": {"eeg": {"decode": {"epochs": "epochs.npz", "iterations": 2}}},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))

    cli("run", folder / "study.yaml", "--out", folder / "report", timeout=60)

    tables = (path.read_text().splitlines() for path in (folder / "report/tables").glob("*.csv"))
    scores = {
        row["model"]: float(row["mean"])
        for table in tables
        for row in csv.DictReader(table)
        if {"model", "mean"} <= row.keys()
    }
    expected = {"Network": 1, "Pixels": np.corrcoef(people, pixels)[0, 1]}
    assert scores == pytest.approx(expected, abs=1e-4)
    course = (folder / "report/tables/eeg-course.csv").read_text().splitlines()
    assert [float(row["mean"]) for row in csv.DictReader(course)] == [1] * 4
    check_synthesis(folder, cli)


def check_synthesis(folder, cli):
    """The images are those of the plain PyTorch generator."""
    generator = random_generator(**TINY)
    latents = random_w_plus(generator, 3)
    np.save(folder / "w.npy", latents)
    inputs = ["--generator", save_generator(folder / "g.pt", generator)]
    cli("faces", "generate", *inputs, "--latents", folder / "w.npy", "--out", folder / "drawn")
    drawn = pixels_of(sorted((folder / "drawn").glob("*.png")))
    np.testing.assert_allclose(drawn, to_bytes(generator(latents)), atol=1)
