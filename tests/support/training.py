"""Fine-tuning through a server, and the same steps in PyTorch."""

import json
import re
import struct

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional

from tests.support.embedding import draw_photo, model_input
from tests.support.server import columns

WORD = 2**64
ORDER, DROPOUT = 32, 33
LABELS = torch.arange(3).repeat_interleave(4)


def splitmix(state):
    state = state or 0xA164B43C8F634A13  # As Boost has it.
    while True:
        z = state = (state + 0x9E3779B97F4A7C15) % WORD
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % WORD
        z = (z ^ z >> 27) * 0x94D049BB133111EB % WORD
        yield z ^ z >> 31


def random_words(seed, purpose, index):
    """Likeness's random stream, xoshiro256++, so that PyTorch can be given the same draws."""
    key = 0
    for part in (seed, purpose, index):
        key = next(splitmix((key + part) % WORD))
    words = splitmix(key)
    a, b, c, d = (next(words) for _ in range(4))

    def turn(word, bits):
        return (word << bits | word >> 64 - bits) % WORD

    while True:
        yield (turn((a + d) % WORD, 23) + a) % WORD
        c, d = c ^ a, d ^ b
        a, b, c, d = a ^ d, b ^ c, c ^ (b << 17) % WORD, turn(d, 45)


def shuffled(items, seed, epoch, purpose=ORDER):
    items, words = list(items), random_words(seed, purpose, epoch)
    for left in range(len(items), 1, -1):
        other = next(words) * left >> 64
        items[left - 1], items[other] = items[other], items[left - 1]
    return items


def save_classes(folder, classes, each, rng, size=(60, 50), extension="png"):
    """A subfolder for each class, of variations on one picture. The paths are in natural order."""
    paths = []
    for label in range(classes):
        (folder / f"c{label:02}").mkdir(parents=True)
        picture = draw_photo(rng, *size)
        for index in range(each):
            paths.append(folder / f"c{label:02}" / f"{index:02}.{extension}")
            Image.blend(picture, draw_photo(rng, *size), 0.3).save(paths[-1])
    return paths


def images(server, folder):
    return {"digest": server.import_path("stimuli", folder).digest}


def fine_tune(server, folder, model, **fields):
    stimuli = folder if isinstance(folder, dict) else images(server, folder)
    result = server.run("FineTune", stimuli=stimuli, model=model_input(server, model), **fields)
    return result, {output.name: output for output in result.outputs}


def weights_of(server, output, file="model.safetensors"):
    """The tensors of an Output that is a model."""
    pieces = server.call("Export", data={"digest": output.digest})
    content = b"".join(each.content for each in pieces if each.suffix == f"/{file}")
    start = 8 + struct.unpack_from("<Q", content)[0]
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    return {
        name: torch.tensor(
            np.frombuffer(content, "<f4", int(np.prod(shape)), start + entry["data_offsets"][0])
        ).reshape(shape)
        for name, entry in header.items()
        for shape in [entry["shape"]]
    }


def train_in_pytorch(forward, start, trained, pixels, labels, training, recipe):
    """Returns the weights, and each epoch's training and validation loss.

    forward(weights, pixels, drop) gives the logits, and calls drop(x, place) for dropout.
    """
    weights = {name: each.clone().requires_grad_(name in trained) for name, each in start.items()}
    optimiser = torch.optim.AdamW(
        [weights[name] for name in trained],
        recipe["learning_rate"],
        weight_decay=recipe.get("weight_decay", 0),
    )
    seed, share = recipe.get("seed", 0), recipe.get("dropout", 0.5)
    validation = [image for image in range(len(labels)) if image not in training]
    losses = {"training": [], "validation": []}
    for epoch in range(1, recipe["epochs"] + 1):
        total = 0
        for batch in torch.tensor(shuffled(training, seed, epoch)).split(recipe["batch_size"]):

            def drop(x, place, epoch=epoch, batch=batch):
                streams = (
                    random_words(seed, DROPOUT, (epoch * len(labels) + image) * 16 + place)
                    for image in batch.tolist()
                )
                kept = [[next(each) >= share * WORD for _ in range(x.shape[1])] for each in streams]
                return x * torch.tensor(kept) / (1 - share)

            loss = functional.cross_entropy(forward(weights, pixels[batch], drop), labels[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.item() * len(batch)
        losses["training"].append(total / len(training))
        with torch.no_grad():
            logits = forward(weights, pixels[validation], lambda x, _: x)
        losses["validation"].append(functional.cross_entropy(logits, labels[validation]).item())
    return {name: each.detach() for name, each in weights.items()}, losses


def assert_trains_as_pytorch(server, outputs, forward, trained_names, pixels, recipe):
    """For a job on three classes of four that kept epoch 0. `trained_names` is a pattern.

    Returns the weights at the start, and the validation images.
    """
    start, ours = weights_of(server, outputs["epoch0"]), weights_of(server, outputs[""])
    trained = [each for each in start if re.search(trained_names, each)]
    trained = [each for each in trained if not re.search("running_|pooler", each)]
    held = [4 * int(id[1:3]) + int(id[4:]) for id in columns(outputs["validation"])["stimulus"]]
    training = [image for image in range(len(LABELS)) if image not in held]
    theirs, losses = train_in_pytorch(forward, start, trained, pixels, LABELS, training, recipe)
    assert columns(outputs["loss"])["loss"] == pytest.approx(
        losses["training"] + losses["validation"], rel=1e-3
    )
    for each, before in start.items():
        if each not in trained:
            assert torch.equal(ours[each], before), each
        # A key's bias has no gradient, and Adam magnifies the rounding.
        elif not each.endswith(("key.bias", "k_proj.bias")):
            assert (ours[each] - theirs[each]).norm() < 0.02 * (theirs[each] - before).norm(), each
    return start, held
