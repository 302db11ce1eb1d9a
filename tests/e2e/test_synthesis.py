"""StyleGAN2 synthesis, against the plain PyTorch reference in tests/support/stylegan.py."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats

from tests.support.server import JobError, Server
from tests.support.stylegan import random_generator, to_bytes
from tests.support.synthesis import (
    TINY,
    add_generator,
    download_files,
    drawn_values,
    pixels_of,
    put_latents,
    random_w_plus,
    save_generator,
)

REFERENCE = random_generator(**TINY)
MEAN = torch.linspace(-1, 1, TINY["units"])


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return save_generator(tmp_path_factory.mktemp("gan") / "tiny.pt", REFERENCE, latent_avg=MEAN)


@pytest.fixture(scope="module")
def tiny(server, checkpoint):
    return add_generator(server, checkpoint)


def assert_close(ours, reference):
    assert reference.std() > 0.1
    np.testing.assert_allclose(ours, reference, atol=1e-4, rtol=0)


def test_full_size_matches_the_reference(fresh_server, tmp_path):
    reference = random_generator()
    path = save_generator(tmp_path / "full.pt", reference)
    generator = {"digest": fresh_server.import_path("model", path).digest}
    path.unlink()
    w = random_w_plus(reference, 1)
    assert w.shape == (1, 18, 512)
    assert_close(drawn_values(fresh_server, generator, put_latents(fresh_server, w)), reference(w))


@pytest.mark.parametrize("seed", range(5))
def test_any_sizes_match_the_reference(server, tmp_path, seed):
    rng = np.random.default_rng(seed)
    sizes = {"units": int(rng.integers(2, 80)), "depth": int(rng.integers(1, 4))}
    channels = rng.integers(2, 140, seed + 1).tolist()
    reference = random_generator(seed, side=4 << seed, channels=channels, **sizes)
    generator = add_generator(server, save_generator(tmp_path / "g.pt", reference))
    w = random_w_plus(reference, int(rng.integers(1, 20)))
    assert_close(drawn_values(server, generator, put_latents(server, w)), reference(w))


def test_z_goes_through_the_mapping_and_w_serves_every_row(server, tiny):
    z = torch.randn(3, TINY["units"], generator=torch.manual_seed(1))
    w = REFERENCE.to_w(z)
    assert_close(
        drawn_values(server, tiny, put_latents(server, z), space="LATENT_SPACE_Z"), REFERENCE(w)
    )
    assert_close(drawn_values(server, tiny, put_latents(server, w)), REFERENCE(w))
    assert_close(drawn_values(server, tiny, put_latents(server, w[:, None].double())), REFERENCE(w))


def test_truncation_moves_rows_towards_the_stored_mean(server, tiny):
    w = random_w_plus(REFERENCE, 2)
    latents, moved = put_latents(server, w), MEAN + 0.6 * (w - MEAN)
    assert_close(drawn_values(server, tiny, latents, truncation=0.6), REFERENCE(moved))
    moved[:, 3:] = w[:, 3:]
    assert_close(
        drawn_values(server, tiny, latents, truncation=0.6, truncated_rows=3), REFERENCE(moved)
    )
    with pytest.raises(JobError, match="at most 8"):
        drawn_values(server, tiny, latents, truncated_rows=9)


def test_samples_follow_the_generators_w_whose_mean_is_estimated(server, tmp_path):
    generator = add_generator(server, save_generator(tmp_path / "g.pt", REFERENCE))

    def sample(count, **options):
        output = server.run("SampleLatents", generator=generator, samples=count, **options).outputs[
            0
        ]
        return server.read_array(output), list(output.data.array.dimensions[0].labels)

    w, ids = sample(7001)
    expected = random_w_plus(REFERENCE, 3000).flatten(0, 1).numpy()
    assert stats.ks_2samp(w, expected).pvalue.min() > 1e-4
    assert len(np.unique(w, axis=0)) == 7001
    few, few_ids = sample(5)
    assert (few == w[:5]).all() and few_ids == ids[:5]
    other, other_ids = sample(5, seed=1)
    assert not (other == few).any() and not set(other_ids) & set(ids)
    mean = sample(1, truncation=0)[0][0]
    assert (abs(mean - expected.mean(0)) < 0.06 * expected.std(0)).all()
    np.testing.assert_allclose(sample(5, truncation=0.5)[0], (few + mean) / 2, atol=1e-6)


def test_files_hold_the_rounded_values_and_say_that_they_are_synthetic(
    server, checkpoint, tmp_path
):
    w = 3 * random_w_plus(REFERENCE, 11)
    np.save(tmp_path / "w.npy", w)
    command = "faces", "synthesise", tmp_path / "w.npy", "--generator", checkpoint
    server.cli(*command, "--out", tmp_path / "out")
    files = sorted((tmp_path / "out").iterdir())
    assert [file.name for file in files] == [f"{i:02}.png" for i in range(1, 12)]
    expected = to_bytes(REFERENCE(w))
    assert expected.min() == 0 and expected.max() == 255
    errors = abs(pixels_of(files) - expected)
    assert errors.max() <= 1 and errors.mean() < 0.005

    Image.open(files[0]).verify()
    info = Image.open(files[0]).info
    assert "synthetic" in info["Comment"]
    description = ElementTree.fromstring(info["xmp"]).find(".//{*}Description")
    assert (
        description.get("{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}DigitalSourceType")
        == "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"
    )

    server.cli(*command, "--size", 12, "--out", tmp_path / "small")
    shrunk = Image.open(files[0]).resize((12, 12), Image.Resampling.BICUBIC)
    assert (pixels_of([tmp_path / "small/01.png"])[0] == np.asarray(shrunk)).all()
    assert "not enlarged" in server.cli(*command, "--size", 64).stderr


def test_ids_and_attributes_reach_a_set_that_can_be_embedded(server, tiny):
    latents = put_latents(server, random_w_plus(REFERENCE, 2), ["young/a", "old/b"])
    latents["value"]["array"]["dimensions"][0]["attributes"] = [
        {"name": "age", "numbers": [20, 70]}
    ]
    output = server.run("SynthesiseFaces", generator=tiny, latents=latents).outputs[0]
    drawn = output.data.stimulus_set
    assert [file.path for file in drawn.images] == ["young/a.png", "old/b.png"]
    assert {each.name: list(each.texts or each.numbers) for each in drawn.attributes} == {
        "age": [20, 70],
        "synthetic": ["yes", "yes"],
    }
    features = server.run("Embed", stimuli={"digest": output.digest}, model={"name": "pixels"})
    assert set(features.outputs[0].data.array.dimensions[0].labels) == {"young/a", "old/b"}


def test_bytes_depend_on_neither_threads_nor_shards_nor_other_faces(server, checkpoint, tmp_path):
    w = random_w_plus(REFERENCE, 150)

    def draw(on, latents):
        generator = add_generator(on, checkpoint)
        result = on.run(
            "SynthesiseFaces", generator=generator, latents=put_latents(on, latents), values=True
        )
        return download_files(on, result.outputs[0]), on.read_array(result.outputs[1]).tobytes()

    whole = draw(server, w)
    with Server(tmp_path / "home", "--shard-time=0.001", LIKENESS_THREADS=3) as other:
        assert draw(other, w) == whole
        files, values = draw(other, w[-1:])
    assert files == whole[0][-1:] and whole[1].endswith(values)


def test_the_portable_device_matches_the_reference(checkpoint, tmp_path):
    w = random_w_plus(REFERENCE, 7)
    with Server(tmp_path / "home", "--device", "cpu-portable") as portable:
        generator = add_generator(portable, checkpoint)
        assert_close(drawn_values(portable, generator, put_latents(portable, w)), REFERENCE(w))


def test_methods_name_the_noise_the_space_and_the_truncation(server, checkpoint, tmp_path):
    np.save(tmp_path / "w.npy", random_w_plus(REFERENCE, 1))
    done = server.cli(
        "faces",
        "synthesise",
        tmp_path / "w.npy",
        "--generator",
        checkpoint,
        "--truncation",
        0.7,
        "--json",
    )
    assert json.loads(done.stdout)["methods"] == (
        'The StyleGAN2 generator "tiny.pt" drew 1 image of 32 px with the noise stored in its '
        "checkpoint, from latents in W+, truncated with ψ = 0.7 towards the mean stored in its "
        "checkpoint."
    )


def test_a_small_memory_budget_is_refused_with_the_figure(checkpoint, tmp_path):
    with Server(tmp_path / "home", LIKENESS_MEMORY_BUDGET="64MB") as small:
        generator = add_generator(small, checkpoint)
        with pytest.raises(JobError, match=r"Synthesis needs .*\d MB"):
            drawn_values(small, generator, put_latents(small, random_w_plus(REFERENCE, 1)))


def test_a_study_samples_synthesises_and_embeds(server, checkpoint, tmp_path):
    (tmp_path / "study.yaml").write_text(f"""
steps:
  w:
    faces-sample: {{generator: {checkpoint}, samples: 3, name: studied-w}}
  drawn:
    faces-synthesise: {{generator: {checkpoint}, latents: w, name: studied-faces}}
  features:
    embed: {{stimuli: drawn, model: pixels}}
""")
    server.cli("run", tmp_path / "study.yaml", "--out", tmp_path / "report")
    server.cli("export", "studied-w", "--out", tmp_path / "w.npy")
    server.cli("export", "studied-faces", "--out", tmp_path / "faces")
    expected = to_bytes(REFERENCE(torch.tensor(np.load(tmp_path / "w.npy"))))
    assert abs(pixels_of(sorted(tmp_path.glob("faces/*.png"))) - expected).max() <= 1
    assert "StyleGAN2 generator" in (tmp_path / "report/report.html").read_text()
