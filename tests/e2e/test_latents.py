"""Latents as people save them, and those that a generator refuses."""

import numpy as np
import pytest
import torch
from scipy import io

from tests.support.server import JobError
from tests.support.stylegan import random_generator, to_bytes
from tests.support.synthesis import (
    TINY,
    add_generator,
    pixels_of,
    put_latents,
    random_w_plus,
    save_generator,
)

REFERENCE = random_generator(**TINY)
W_PLUS = random_w_plus(REFERENCE, 3).numpy()
W = W_PLUS[:, 0]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return save_generator(tmp_path_factory.mktemp("gan") / "first.pt", REFERENCE)


@pytest.fixture
def synthesise(server, checkpoint, tmp_path):
    def run(latents, *flags, generator=checkpoint, **options):
        if isinstance(latents, np.ndarray):
            np.save(tmp_path / "w.npy", latents)
            latents = tmp_path / "w.npy"
        flags = "--generator", generator, "--out", tmp_path / "out", *flags
        return server.cli("faces", "synthesise", latents, *flags, **options).stderr

    return run


def assert_drawn(folder, latents):
    expected = to_bytes(REFERENCE(torch.tensor(latents)))
    drawn = pixels_of(sorted(folder.glob("out/*.png")))
    assert drawn.shape == expected.shape and abs(drawn - expected).max() <= 1


@pytest.mark.parametrize(
    ("saved", "meant", "note"),
    [
        (W_PLUS, W_PLUS, ""),
        (np.asfortranarray(W_PLUS, ">f8"), W_PLUS, ""),
        (W_PLUS[:, None], W_PLUS, ""),
        (W_PLUS[:1, None], W_PLUS[:1], "one face's W+"),
        (W_PLUS[0], W_PLUS[:1], "one face's W+"),
        (W, W, "taken for W. If they are Z"),
        (W[0], W[:1], "taken for W"),
    ],
)
def test_each_shape_of_a_bare_array(synthesise, tmp_path, saved, meant, note):
    told = synthesise(saved)
    assert note in told and ("Note" in told) == bool(note)
    assert_drawn(tmp_path, meant)


def test_space_makes_faces_of_as_many_rows_as_w_plus_has(synthesise, tmp_path):
    assert "Note" not in synthesise(W_PLUS[0], "--space", "w")
    assert_drawn(tmp_path, W_PLUS[0])


def test_truncated_rows_alone_are_said_to_do_nothing(synthesise):
    assert "Nothing was truncated" in synthesise(W_PLUS, "--truncated-rows", 3)


def test_standard_normal_numbers_are_not_taken_for_w(synthesise):
    z = np.random.default_rng(0).normal(size=(20, TINY["units"]))
    assert "look like Z" in synthesise(z, status=2)
    assert "look like Z" not in synthesise(random_w_plus(REFERENCE, 20)[:, 0].numpy())


@pytest.mark.parametrize("name", ["w.npz", "w.mat"])
def test_ids_in_an_archive_name_the_images(synthesise, tmp_path, name):
    variables = {"w": W_PLUS, "ids": np.array(["c", "a", "b"])}
    if name == "w.npz":
        np.savez(tmp_path / name, **variables)
    else:
        io.savemat(tmp_path / name, variables)
    synthesise(tmp_path / name)
    assert_drawn(tmp_path, W_PLUS[[1, 2, 0]])


def test_import_labels_latents_by_stimuli_and_export_gives_them_back(server, tmp_path):
    np.save(tmp_path / "w.npy", W_PLUS)
    (tmp_path / "ids.csv").write_text("id,age\nb,30\nc,40\na,20\n")
    flags = "--stimuli", tmp_path / "ids.csv", "--name", "labelled-latents"
    server.cli("import", "latents", tmp_path / "w.npy", *flags)
    (tmp_path / "back").mkdir()
    server.cli("export", "labelled-latents", "--out", tmp_path / "back/w.npy")
    assert (np.load(tmp_path / "back/w.npy") == W_PLUS[[2, 0, 1]]).all()
    stimuli, rows, _ = server.import_path("latents", tmp_path / "back").data.array.dimensions
    assert (stimuli.labels, stimuli.attributes[0].numbers) == (["a", "b", "c"], [20, 30, 40])
    assert rows.name == "row"


@pytest.mark.parametrize("name", ["w.csv", "w.xlsx", "w.h5"])
def test_sheets_and_hdf5_keep_the_generator_too(server, synthesise, checkpoint, tmp_path, name):
    for out in (name, "w.npy"):
        flags = "--generator", checkpoint, "--samples", 3, "--out", tmp_path / out
        server.cli("faces", "sample", *flags)
    assert "Note" not in synthesise(tmp_path / name)
    assert_drawn(tmp_path, np.load(tmp_path / "w.npy"))
    other = save_generator(tmp_path / "other.pt", random_generator(**TINY, seed=1))
    assert "Give that generator" in synthesise(tmp_path / name, generator=other, status=2)


@pytest.mark.parametrize("name", ["sampled.npy", "sampled.mat"])
def test_an_export_binds_latents_to_their_generator(server, synthesise, checkpoint, tmp_path, name):
    server.cli("models", "add", checkpoint, "--architecture", "stylegan2", "--name", "first")
    latents = tmp_path / name
    server.cli("faces", "sample", "--generator", "first", "--samples", 8, "--out", latents)
    # The file is the same generator as the model that was added from it.
    assert "Note" not in synthesise(latents)
    assert_drawn(
        tmp_path, np.load(latents) if name.endswith("npy") else io.loadmat(latents)["data"]
    )
    assert "record that they are in W" in synthesise(latents, "--space", "z", status=2)

    second = save_generator(tmp_path / "second.pt", random_generator(1, **TINY))
    refusal = synthesise(latents, generator=second, status=2)
    assert 'from "first.pt", and not from "second.pt"' in refusal and "--other-generator" in refusal
    assert "Note: The latents come from" in synthesise(
        latents, "--other-generator", generator=second
    )


def with_value(value):
    changed = W_PLUS.astype(float)
    changed[1, 2, 3] = value
    return changed


@pytest.mark.parametrize(
    ("latents", "flags", "words"),
    [
        (W[:, :20], (), "3 × 20, and this generator of 32 px takes n × 24 (Z or W) or n × 8 × 24"),
        (W_PLUS[:, :6], (), "They are 3 × 6 × 24"),
        (np.stack([W_PLUS] * 2), (), "2 x 3 x 8 x 24 elements"),
        (with_value(np.nan), (), "w.npy: Latent 2, counting from 1, holds NaN"),
        (with_value(1e300), (), "Latent 2"),
        (with_value(3e38), (), 'of "2" is not finite'),
        (W_PLUS, ("--space", "z"), "not the shape of Z"),
        (W, ("--space", "w-plus"), "not the shape of W+"),
    ],
)
def test_bad_latents_are_refused(synthesise, tmp_path, latents, flags, words):
    assert words in synthesise(latents, *flags, status=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["../a", "/data/a", "a//b", "a/../../b", "./a"])
def test_ids_that_could_not_be_exported_are_refused_before_drawing(server, checkpoint, name):
    generator, latents = add_generator(server, checkpoint), put_latents(server, W[:2], ["..", name])
    with pytest.raises(JobError, match=f'The id "{name}" cannot name an image'):
        server.run("SynthesiseFaces", generator=generator, latents=latents)


def test_what_passed_no_import_is_checked_too(server, checkpoint):
    generator = add_generator(server, checkpoint)
    latents = put_latents(server, with_value(np.nan), ["a", "b", "c"])
    with pytest.raises(JobError, match='face "b" holds NaN'):
        server.run("SynthesiseFaces", generator=generator, latents=latents)
    features = put_latents(server, W)
    origin = {"model": "vgg16", "fingerprint": "0" * 64, "layer": "fc7"}
    features["value"]["array"]["dimensions"][1]["origin"] = origin
    with pytest.raises(JobError, match='features of "vgg16" at layer fc7'):
        server.run("SynthesiseFaces", generator=generator, latents=features)
