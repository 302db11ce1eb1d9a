"""The e4e encoder beside the same network in PyTorch, and FFHQ's alignment beside Pillow and SciPy.

Likeness also draws each latent, to tell its error. So that the encoders are what is compared, its
generator is a very narrow one.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from tests.benchmarks.harness import Row, benchmark, race
from tests.support import e4e, ffhq
from tests.support.embedding import save_photos, upload_images
from tests.support.faces import FIGURES
from tests.support.inversion import as_encoder, save_encoder
from tests.support.stylegan import random_generator
from tests.support.synthesis import download_files, pixels_of


def stored_photos(server, rng, sizes):
    with tempfile.TemporaryDirectory() as folder:
        paths = save_photos(Path(folder), sizes, rng, "jpg", quality=90)
        return upload_images(server, paths), [Image.open(path).convert("RGB") for path in paths]


def encoding(server, rng, rounds, count=6):
    encoder = e4e.random_encoder()
    with tempfile.TemporaryDirectory() as folder:
        decoder = random_generator(side=1024, depth=1, channels=[1] * 9)
        mean = save_encoder(Path(folder, "e4e.pt"), encoder, decoder)
        model = as_encoder(server, Path(folder, "e4e.pt"))

    def ours(drawn):
        result = server.run("ProjectFaces", stimuli=drawn[0], generator=model, encoder=model)
        return server.read_array(result.outputs[0])

    def eager(drawn):
        with torch.inference_mode():
            return encoder(e4e.as_input(drawn[1])) + mean

    def draw():
        return stored_photos(server, rng, [(256, 256)] * count)

    def check(ours, eager):
        np.testing.assert_allclose(ours, eager, atol=1e-3)

    ours(stored_photos(server, rng, [(256, 256)]))
    seconds = race(rounds, draw, check, ours=ours, eager=eager)
    return Row(f"e4e encoder, {count} images", seconds["ours"], "PyTorch", seconds["eager"], 2)


def aligning(server, rng, rounds, count=2):
    face = np.array([[520, 500], [760, 520], [630, 640], [530, 750], [720, 765]])
    columns = [
        {"name": name, "numbers": [value] * count}
        for name, value in zip(FIGURES[5:], face.ravel().tolist(), strict=True)
    ]

    def ours(drawn):
        ids = {"name": "stimulus", "texts": drawn[0]["value"]["stimulus_set"]["ids"]}
        table = {"value": {"table": {"columns": [ids, *columns]}}}
        return server.run("AlignFaces", stimuli=drawn[0], landmarks=table, align="ALIGNMENT_FFHQ")

    def peer(drawn):
        return [ffhq.align(image, face, 1024)[0] for image in drawn[1]]

    def check(ours, peer):
        assert abs(pixels_of(download_files(server, ours.outputs[0])) - peer).max() <= 2

    def draw():
        return stored_photos(server, rng, [(1203, 1301)] * count)

    seconds = race(rounds, draw, check, ours=ours, peer=peer)
    work = f"FFHQ alignment at 1024 px, {count} photos that need padding"
    return Row(work, seconds["ours"], "Pillow and SciPy", seconds["peer"], 2)


@benchmark
def inversion(server, rng, rounds):
    yield encoding(server, rng, rounds)
    yield aligning(server, rng, rounds)
