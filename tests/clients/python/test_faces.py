"""The jobs for faces, on a tiny generator with random weights, beside the command line."""

import subprocess
from pathlib import Path

import likeness
import numpy as np
import pytest
import xarray as xr

from tests.support.server import ROOT

# PyTorch is in the environment of ./dev, and not in the client's.
SAVE = """import sys
from tests.support import stylegan, synthesis
synthesis.save_generator(sys.argv[1], stylegan.random_generator(**synthesis.TINY))"""


@pytest.fixture(scope="module")
def _stored(server, tmp_path_factory):
    path = tmp_path_factory.mktemp("generator") / "tiny.pt"
    subprocess.run(["python", "-c", SAVE, path], cwd=ROOT, check=True)
    with likeness.Client(f"unix:{server.socket}") as lk:
        lk.add(path, architecture="stylegan2", name="tiny")
        brief = {"samples": 60, "size": 4, "steps": 5, "hidden_units": 8, "components": 8}
        lk.faces_train(generator="tiny", model="pixels", name="mapper", **brief)


pytestmark = [
    pytest.mark.usefixtures("_stored"),
    pytest.mark.filterwarnings("ignore::likeness.Note"),
]


def files_in(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in found}


@pytest.mark.parametrize(
    ("command", "options", "out"),
    [
        ("generate", {"stimuli": "images", "mapper": "mapper"}, "faces"),
        ("check", {"mapper": "mapper", "samples": 5}, "check.csv"),
        (
            "invert",
            {"stimuli": "images", "generator": "tiny", "aligned": True, "steps": 1},
            "w.npy",
        ),
        ("train", {"generator": "tiny", "model": "pixels", "samples": 30, "steps": 0}, "own.v2"),
    ],
)
def test_saving_writes_the_files_of_out(lk, server, images, command, options, out):
    flags = [f"--{name}" + ("" if own is True else f"={own}") for name, own in options.items()]
    Path("theirs").mkdir()
    server.cli("faces", command, *flags, "--out", f"theirs/{out}")
    getattr(lk, f"faces_{command}")(**options).save(f"ours/{out}")
    assert files_in("ours") == files_in("theirs") != {}


def test_generated_faces_never_replace_their_photos(lk, images):
    before = files_in("images")
    with pytest.raises(likeness.BadInputError, match="another folder"):
        lk.faces_generate("images", mapper="mapper").save("./images")
    assert files_in("images") == before


def test_latents_in_any_form_draw_the_same_faces(lk, images):
    latents = lk.faces_project("tiny", images, steps=1)
    array = latents.array
    assert array.dims == ("stimulus", "row", "unit")

    def drawn(given):
        return lk.faces_synthesise("tiny", given, values=True)["values"].array

    expected = drawn(latents)
    by_id = dict(zip(array.stimulus.values, array.values, strict=True))
    for given in array.transpose(), array[::-1], by_id:
        xr.testing.assert_allclose(drawn(given).sel(stimulus=array.stimulus), expected, atol=1e-5)
    np.testing.assert_allclose(drawn(array.values.astype(">f8")), expected, atol=1e-5)
    xr.testing.assert_allclose(drawn(array[3]), expected[[3]], atol=1e-5)


def test_downloaded_features_remember_their_network(lk, images):
    features = lk.embed(images, "pixels", size=4)
    latents = lk.faces_map("mapper", features).array
    xr.testing.assert_allclose(lk.faces_map("mapper", features.array).array, latents)
    assert len(lk.faces_score("mapper", features.array, latents).table) == 12
    other = features.array.assign_attrs(origin_model="other", origin_fingerprint="a" * 64)
    with pytest.raises(likeness.BadInputError, match="other"):
        lk.faces_map("mapper", other)


def test_the_order_of_the_pairs_does_not_change_a_mapper(lk, rng):
    latents = lk.faces_sample("tiny", 40).array
    features = xr.DataArray(
        rng.random((40, 6)), {"stimulus": latents.stimulus}, ("stimulus", "unit")
    )
    mapped = [
        lk.faces_map(lk.faces_fit(given, latents, steps=5, hidden_units=8), features).array
        for given in (features, features[rng.permutation(40)])
    ]
    xr.testing.assert_allclose(*mapped)


def test_downloaded_latents_are_checked_as_stored_ones_are(lk):
    latents = lk.faces_sample("tiny", 3).array
    other = latents.assign_attrs(origin_model="other", origin_fingerprint="b" * 64)
    for given, message in (
        (other, "other"),
        (latents.astype(float).where(latents > 0), "NaN|finite"),
    ):
        with pytest.raises(likeness.BadInputError, match=message):
            lk.faces_synthesise("tiny", given)
