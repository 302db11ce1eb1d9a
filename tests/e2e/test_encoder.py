"""The e4e encoder, on random weights. Expected values: tests/support/e4e.py."""

import argparse

import numpy as np
import pytest
import torch
from PIL import Image

from tests.support import e4e
from tests.support.embedding import save_photos
from tests.support.inversion import as_encoder, project, save_encoder, tiny_encoder
from tests.support.server import JobError, Server
from tests.support.stylegan import random_generator
from tests.support.synthesis import TINY, add_generator, save_generator

GENERATOR = random_generator(**TINY)
ENCODER = tiny_encoder(GENERATOR)
MEAN = torch.linspace(-1, 1, GENERATOR.rows * GENERATOR.units).view(GENERATOR.rows, -1)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    sizes = [(256, 256), (301, 301), (40, 40)]
    return save_photos(tmp_path_factory.mktemp("photos"), sizes, np.random.default_rng(0))


@pytest.fixture(scope="module")
def generator(server, tmp_path_factory):
    return add_generator(server, save_generator(tmp_path_factory.mktemp("g") / "g.pt", GENERATOR))


def encoded(server, photos, path, generator=None):
    encoder = as_encoder(server, path)
    result = project(server, photos, generator=generator or encoder, encoder=encoder)
    return server.read_array(result.outputs[0]), result


def expected(encoder, photos, **options):
    return encoder(e4e.as_input(map(Image.open, photos)), **options)


def test_encoder_of_the_published_size_matches_pytorch(photos, tmp_path):
    encoder = e4e.random_encoder()
    assert sum(each.numel() for each in encoder.parameters()) == 267_136_704  # As published.
    decoder = random_generator(side=1024, depth=1, channels=[2] * 9)
    mean = save_encoder(tmp_path / "e4e.pt", encoder, decoder)
    reference = expected(encoder, photos[:2])
    with Server(tmp_path / "home", LIKENESS_MEMORY_BUDGET="3GB") as own:
        ours, _ = encoded(own, photos[:2], tmp_path / "e4e.pt")
    assert (reference[0] - reference[1]).abs().mean() > 0.01
    np.testing.assert_allclose(ours, reference + mean, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("device", "units"), [("cpu", 24), ("cpu", 96), ("cpu-portable", 32)])
def test_encoder_of_odd_sizes_matches_pytorch(photos, tmp_path, device, units):
    decoder = random_generator(**TINY | {"units": units, "side": 64, "channels": [4] * 5})
    encoder = tiny_encoder(decoder)
    mean = save_encoder(tmp_path / "e4e.pt", encoder, decoder)
    with Server(tmp_path / "home", f"--device={device}") as own:
        ours, result = encoded(own, photos, tmp_path / "e4e.pt")
    np.testing.assert_allclose(ours, expected(encoder, photos) + mean, atol=1e-4)
    assert "e4e encoder" in result.methods and "refined" not in result.methods


def test_options_tell_how_the_tensors_are_used(server, generator, photos, tmp_path):
    def saved(legacy=False, wrap=dict, **opts):
        checkpoint = e4e.checkpoint_of(ENCODER, GENERATOR, MEAN, **opts)
        checkpoint["opts"] = wrap(**checkpoint["opts"])
        checkpoint["discriminator_state_dict"] = {"mlp.0.weight": torch.ones(2, 2)}
        torch.save(checkpoint, tmp_path / "e.pt", _use_new_zipfile_serialization=not legacy)
        return encoded(server, photos[:1], tmp_path / "e.pt", generator)

    ours, result = saved(legacy=True, encoder_type="GradualStyleEncoder")
    np.testing.assert_allclose(ours, expected(ENCODER, photos[:1], deltas=False) + MEAN, atol=1e-4)
    assert "pSp encoder" in result.methods
    ours, _ = saved(wrap=argparse.Namespace, start_from_latent_avg=False)
    np.testing.assert_allclose(ours, expected(ENCODER, photos[:1]), atol=1e-4)


def without(name):
    return lambda checkpoint: (checkpoint if name in checkpoint else checkpoint["state_dict"]).pop(
        name
    )


def with_smaller_decoder(checkpoint):
    smaller = random_generator(**TINY | {"side": 16, "channels": (4, 4, 4)})
    checkpoint.update(e4e.checkpoint_of(ENCODER, smaller, MEAN[0]))


def setting(name, value):
    return lambda checkpoint: checkpoint["state_dict"].update({f"encoder.{name}": value})


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (without("opts"), "tells e4e from pSp"),
        (lambda it: it["opts"].update(encoder_type="SingleStyleCodeEncoder"), "implements only"),
        (without("latent_avg"), '"latent_avg" is missing'),
        (without("encoder.input_layer.0.weight"), "not a whole checkpoint of e4e"),
        (without("encoder.styles.3.convs.8.bias"), 'convs.8.bias" is missing'),
        (without("encoder.body.5.res_layer.1.weight"), "four stages"),
        (setting("input_layer.0.weight", torch.ones(5, 6, 3, 3)), r"shape \[5, 6, 3, 3\]"),
        (setting("input_layer.0.weight", torch.ones(1).expand(10**9, 3, 3, 3)), "from 1 to 2048"),
        (setting("input_layer.1.running_var", -torch.ones(5)), "negative"),
        (setting("latlayer1.bias", torch.full((24,), torch.nan)), "NaN"),
        (with_smaller_decoder, "latents of 8 × 24, and its decoder takes 6"),
        (setting("extra.weight", torch.ones(1)), 'no place for "encoder.extra.weight"'),
    ],
)
def test_other_checkpoints_are_refused_when_added(server, tmp_path, spoil, words):
    checkpoint = e4e.checkpoint_of(ENCODER, GENERATOR, MEAN)
    spoil(checkpoint)
    torch.save(checkpoint, tmp_path / "e.pt")
    model = {"digest": server.import_path("model", tmp_path / "e.pt").digest}
    with pytest.raises(JobError, match=words):
        server.run("AddModel", model=model, architecture="e4e")


def test_encoder_serves_only_its_own_generator(server, generator, photos, tmp_path):
    def fault(other):
        save_encoder(tmp_path / "e.pt", tiny_encoder(other), other)
        with pytest.raises(JobError) as caught:
            encoded(server, photos[:1], tmp_path / "e.pt", generator)
        return str(caught.value)

    save_encoder(tmp_path / "e.pt", ENCODER, GENERATOR)
    halved = {name: each.half() for name, each in GENERATOR.state_dict().items()}
    torch.save({"g_ema": halved}, tmp_path / "half.pt")
    encoded(server, photos[:1], tmp_path / "e.pt", add_generator(server, tmp_path / "half.pt"))
    assert "another generator" in fault(random_generator(**TINY | {"units": 16}))
    assert "another generator" in fault(random_generator(1, **TINY))
    with pytest.raises(JobError, match="not a whole checkpoint of e4e"):
        project(server, photos, generator=generator, encoder=generator)
    with pytest.raises(JobError, match="is no encoder"):
        project(server, photos, generator=generator, encoder={"name": "pixels"})
