"""StyleGAN2 synthesis beside the same network in PyTorch eager, on random weights.

Both sides go from latents to the bytes of PNG files in the client. The peer is timed in the fastest
of three forms, and Pillow packs its files as quickly as Likeness does, and not in its slower, usual
way.
"""

import copy
import io
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch
from PIL import Image

from tests.benchmarks.harness import Row, benchmark, race
from tests.support.stylegan import random_generator, to_bytes
from tests.support.synthesis import (
    add_generator,
    download_files,
    pixels_of,
    put_latents,
    random_w_plus,
    save_generator,
)


def as_png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1, compress_type=zlib.Z_HUFFMAN_ONLY)
    return file.getvalue()


def eager_forms(reference):
    last = copy.deepcopy(reference)
    # Every map takes its layout from the first.
    last.input.input.data = last.input.input.contiguous(memory_format=torch.channels_last)
    return {"grouped": partial(reference, grouped=True), "scaled": reference, "channels_last": last}


def compare(server, rng, rounds, reference, counts, batch, target):
    with tempfile.TemporaryDirectory() as folder:
        generator = add_generator(server, save_generator(Path(folder, "g.pt"), reference))

    def draw(count):
        w = random_w_plus(reference, count, rng)
        return w, put_latents(server, w)

    def ours(drawn):
        result = server.run("SynthesiseFaces", generator=generator, latents=drawn[1])
        return download_files(server, result.outputs[0])

    def peer(form):
        @torch.inference_mode()
        def run(drawn):
            images = [image for w in drawn[0].split(batch) for image in to_bytes(form(w))]
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                return list(pool.map(as_png, images))

        return run

    def check(ours, peer):
        assert abs(pixels_of(ours) - pixels_of(peer)).max() <= 1

    peers = {name: peer(form) for name, form in eager_forms(reference).items()}
    # This also warms both sides.
    trial = race(3, lambda: draw(batch), lambda **_: None, ours=ours, **peers)
    fastest = peers[min(peers, key=trial.get)]
    for count in counts:
        seconds = race(rounds, partial(draw, count), check, ours=ours, peer=fastest)
        work = f"StyleGAN2, {count:,} image{'s' * (count > 1)} of {reference.side} px"
        yield Row(work, seconds["ours"], "PyTorch eager", seconds["peer"], target)


@benchmark
def synthesis(server, rng, rounds):
    yield from compare(server, rng, rounds, random_generator(), (1, 4), 1, 1.5)
    small = random_generator(side=64, units=128, depth=4, channels=(128, 128, 64, 64, 32))
    yield from compare(server, rng, rounds, small, (1000,), 16, None)
