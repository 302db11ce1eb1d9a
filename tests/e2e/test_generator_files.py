"""StyleGAN2 checkpoints as people have them, and what is mistaken for one."""

import argparse
import json

import numpy as np
import pytest
import torch

from tests.e2e.tiny_models import safetensors_bytes
from tests.e2e.torch_files import saved
from tests.support.server import JobError
from tests.support.stylegan import random_generator
from tests.support.synthesis import (
    TINY,
    add_generator,
    drawn_values,
    put_latents,
    random_w_plus,
    save_generator,
)

REFERENCE = random_generator(**TINY)
STATE = REFERENCE.state_dict()
RAW = random_generator(1, **TINY).state_dict()
DISCRIMINATOR = {"convs.0.0.weight": torch.ones(8, 3, 1, 1), "final_linear.0.bias": torch.ones(8)}
MEAN = torch.linspace(-1, 1, TINY["units"])
W = random_w_plus(REFERENCE, 2)


def as_safetensors(tensors):
    return safetensors_bytes({name: tensor.numpy() for name, tensor in tensors.items()})


def prefixed(prefix, tensors):
    return {prefix + name: tensor for name, tensor in tensors.items()}


def without(part):
    return {name: tensor for name, tensor in STATE.items() if part not in name}


def training():
    parameter = torch.ones(3, requires_grad=True)
    parameter.sum().backward()
    optimiser = torch.optim.Adam([parameter])
    optimiser.step()
    networks = {"g": RAW, "d": DISCRIMINATOR, "g_ema": STATE}
    optimisers = dict.fromkeys(["g_optim", "d_optim"], optimiser.state_dict())
    return networks | optimisers | {"args": argparse.Namespace(size=32), "ada_aug_p": 0.0}


def encoder_checkpoint():
    return {
        "state_dict": {"encoder.body.0.weight": torch.ones(2)} | prefixed("decoder.", STATE),
        "latent_avg": MEAN.repeat(REFERENCE.rows, 1),
        "opts": {"stylegan_size": 32, "device": "cuda:0"},
        "discriminator_state_dict": {"mlp.0.weight": torch.ones(2, 2)},
    }


# Each with whether it stores the mean.
FORMS = {
    "training.pt": (lambda: saved(training()), False),
    "old.pt": (
        lambda: saved({"g_ema": STATE, "latent_avg": MEAN}, zipped=False),
        True,
    ),
    "bare.pth": (lambda: saved(STATE), False),
    "parallel.pt": (lambda: saved({"g_ema": prefixed("module.", STATE)}), False),
    "no_filters.pt": (lambda: saved(without("kernel")), False),
    "bare.safetensors": (lambda: as_safetensors(STATE | {"latent_avg": MEAN[None]}), True),
    "flat.safetensors": (
        lambda: as_safetensors(prefixed("g.", RAW) | prefixed("g_ema.", STATE)),
        False,
    ),
    "e4e.pt": (lambda: saved(encoder_checkpoint()), True),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_draws_the_same_images(server, tmp_path, name):
    content, has_mean = FORMS[name]
    (tmp_path / name).write_bytes(content())
    generator, share = add_generator(server, tmp_path / name), 0.5 if has_mean else 1
    drawn = drawn_values(server, generator, put_latents(server, W), truncation=share)
    np.testing.assert_allclose(drawn, REFERENCE(MEAN + share * (W - MEAN)), atol=1e-4)


def test_a_checkpoint_without_noise_gets_a_fixed_one(server, tmp_path):
    def draw(name, state):
        torch.save(state, tmp_path / name)
        return drawn_values(server, add_generator(server, tmp_path / name), put_latents(server, W))

    first = draw("a.pt", without("noises"))
    assert (first == draw("b.pt", {"g_ema": without("noises")})).all()
    silent = draw("c.pt", {k: v * ("noises" not in k) for k, v in STATE.items()})
    # It changes the images about as much as the stored noise does.
    assert 0.5 < (first - silent).std() / (REFERENCE(W).numpy() - silent).std() < 2


REFUSALS = {
    "NVIDIA's StyleGAN.*convert_weight.py": lambda: (
        b"\x80\x03cdnnlib.tflib.network\nNetwork\n)\x81."
    ),
    "NVIDIA's StyleGAN": lambda: (
        b"\x80\x03ctorch_utils.persistence\n_reconstruct_persistent_obj\n)R."
    ),
    "a discriminator": lambda: saved(DISCRIMINATOR),
    "a StyleGAN3": lambda: saved({"synthesis.input.freqs": MEAN}),
    "names of NVIDIA's own code": lambda: saved({"synthesis.b4.const": MEAN}),
    "first-generation": lambda: saved({"generator.progression.0.conv1.input": MEAN}),
    'no tensor "input.input", but "fc.weight"': lambda: saved({"fc.weight": MEAN}),
    "several generators": lambda: saved(prefixed("a.", STATE) | prefixed("b.", RAW)),
    "truncated": lambda: saved({"g_ema": STATE})[:100_000],
    '"convs.3.activate.bias" is missing': lambda: saved(without("convs.3.activate")),
    '"convs.2.conv.weight" is missing': lambda: saved(without("convs.2.conv.weight")),
    '"noises.noise_4" is missing': lambda: saved(without("noise_4")),
    'no place for "convs.0.extra"': lambda: saved(STATE | {"convs.0.extra": MEAN}),
    '"to_rgbs.1.bias" has the shape': lambda: saved(STATE | {"to_rgbs.1.bias": MEAN}),
    '"style.2.bias" holds NaN': lambda: saved(STATE | {"style.2.bias": MEAN * np.nan}),
    "not the filter": lambda: saved(STATE | {"convs.0.conv.blur.kernel": torch.ones(4, 4) / 4}),
    '"latent_avg" has the shape': lambda: saved({"g_ema": STATE, "latent_avg": MEAN[:5]}),
    "12 channels": lambda: saved(STATE | {"to_rgb1.conv.weight": torch.ones(1, 12, 70, 1, 1)}),
    "up to 4096 channels": lambda: saved(
        STATE | {"input.input": torch.ones(1).expand(1, 10**6, 4, 4)}
    ),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_other_files_are_refused_with_what_they_are(server, tmp_path, words):
    path = tmp_path / ("network.pkl" if "NVIDIA's StyleGAN" in words else "network.pt")
    path.write_bytes(REFUSALS[words]())
    with pytest.raises(JobError, match=f"{path.name}: .*{words}"):
        add_generator(server, path)


def test_a_generator_is_listed_and_embeds_nothing(server, tmp_path):
    path = save_generator(tmp_path / "g.pt", REFERENCE)
    added = server.cli("models", "add", path, "--architecture", "stylegan2", "--name", "listed-gan")
    assert "generator of 32 px, with 3 mapping layers and a W+ of 8 × 24" in " ".join(
        added.stdout.split()
    )
    listed = {
        each["name"]: each for each in json.loads(server.cli("models", "ls", "--json").stdout)
    }
    assert listed["listed-gan"]["kind"] == "faces"

    server.cli("faces", "sample", "--generator", "listed-gan", "--samples", 2, "--name", "listed-w")
    server.cli(
        "faces", "synthesise", "listed-w", "--generator", "listed-gan", "--name", "listed-set"
    )
    refusal = server.cli("embed", "listed-set", "--model", "listed-gan", status=2)
    assert "It generates faces, and has no layers to embed" in refusal.stderr
    refusal = server.cli("faces", "sample", "--generator", "pixels", "--samples", 2, status=2)
    assert "It is no generator" in refusal.stderr
