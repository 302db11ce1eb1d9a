"""Inversion beside the same networks in PyTorch, and FFHQ's alignment beside Pillow and SciPy.

Likeness always draws a latent, to tell its error. Where PyTorch draws nothing, Likeness has a very
narrow generator, which still takes a quarter of its time. So one row has the whole job, and the
next takes off the time of the same job without an encoder. PyTorch runs each network in the fastest
of its eager forms.
"""

import copy
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from tests.benchmarks.bench_synthesis import eager_forms
from tests.benchmarks.harness import Row, benchmark, race, timed
from tests.support import e4e, ffhq, refinement
from tests.support.embedding import save_photos, upload_images
from tests.support.faces import FIGURES
from tests.support.inversion import as_encoder, errors_of, save_encoder
from tests.support.stylegan import random_generator
from tests.support.synthesis import (
    add_generator,
    download_files,
    pixels_of,
    random_w_plus,
    save_generator,
)


def stored_photos(server, rng, sizes):
    with tempfile.TemporaryDirectory() as folder:
        paths = save_photos(Path(folder), sizes, rng, "jpg", quality=90)
        return upload_images(server, paths), [Image.open(path).convert("RGB") for path in paths]


@torch.inference_mode()
def fastest(forms, example):
    return min(forms, key=lambda form: min(timed(form, example)[0] for _ in range(2)))


def encoding(server, rng, rounds, encoder, decoder, paint, count):
    with tempfile.TemporaryDirectory() as folder:
        mean = save_encoder(Path(folder, "e4e.pt"), encoder, decoder)
        model = as_encoder(server, Path(folder, "e4e.pt"))

    def ours(drawn):
        result = server.run("ProjectFaces", stimuli=drawn[0], generator=model, encoder=model)
        return server.read_array(result.outputs[0]), errors_of(result)["error_after"]

    def bare(drawn):
        server.run("ProjectFaces", stimuli=drawn[0], generator=model, steps=0)

    @torch.inference_mode()
    def eager(drawn):
        images = e4e.as_input(drawn[1])
        latents = encoder(images) + mean
        if not paint:
            return latents, None
        pairs = zip(latents.split(1), images.split(1), strict=True)
        return latents, torch.cat([refinement.errors_in_levels(paint(w), x) for w, x in pairs])

    def draw(count=count):
        return stored_photos(server, rng, [(256, 256)] * count)

    def check(ours, eager, bare=None):
        np.testing.assert_allclose(ours[0], eager[0], atol=1e-3)
        if paint:
            np.testing.assert_allclose(ours[1], eager[1], atol=0.01)

    def row(work, ours, target):
        return Row(f"{work}, {count} images", ours, "PyTorch eager", seconds["eager"], target)

    sides = {"ours": ours, "eager": eager} | ({} if paint else {"bare": bare})
    for side in sides.values():
        side(draw(1))
    seconds = race(rounds, draw, check, **sides)
    if paint:
        yield row("e4e encoder, and each error at 1024 px", seconds["ours"], 2)
    else:
        yield row("e4e encoder, and a narrow drawing that the peer skips", seconds["ours"], None)
        yield row("e4e encoder, less a job without it", seconds["ours"] - seconds["bare"], 2)


def refining(server, rng, rounds, network, paint, count=2, steps=2):
    start = random_w_plus(network, 20).mean((0, 1)).expand(network.rows, -1)
    with tempfile.TemporaryDirectory() as folder:
        path = save_generator(Path(folder, "g.pt"), network, latent_avg=start[0].clone())
        generator = add_generator(server, path)
    deviations = refinement.deviations_of_w(server, generator)

    def ours(drawn):
        result = server.run("ProjectFaces", stimuli=drawn[0], generator=generator, steps=steps)
        return errors_of(result)["error_after"]

    def eager(drawn):
        targets = e4e.as_input(drawn[1]).split(1)
        return [refinement.refine(paint, it, start, deviations, steps)[1] for it in targets]

    def draw(count=count):
        return stored_photos(server, rng, [(256, 256)] * count)

    def check(ours, eager):
        np.testing.assert_allclose(ours, eager, atol=0.05)

    ours(draw(1))
    seconds = race(rounds, draw, check, ours=ours, eager=eager)
    work = f"Refinement at 1024 px, {steps} steps for each of {count} images"
    return Row(work, seconds["ours"], "PyTorch eager", seconds["eager"], 2)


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
    encoder, generator = e4e.random_encoder(), random_generator()
    narrow = random_generator(depth=1, channels=[1] * 9)
    forms = encoder, copy.deepcopy(encoder).to(memory_format=torch.channels_last)
    encoder = fastest(forms, torch.rand(2, 3, e4e.SIDE, e4e.SIDE))
    paint = fastest(eager_forms(generator).values(), random_w_plus(generator, 1))
    yield from encoding(server, rng, rounds, encoder, narrow, None, count=12)
    yield from encoding(server, rng, rounds, encoder, generator, paint, count=4)
    yield refining(server, rng, rounds, generator, paint)
    yield aligning(server, rng, rounds)
