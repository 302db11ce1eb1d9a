"""Refinement and `faces invert`. Expected values: images of known latents, drawn by PyTorch."""

import csv

import numpy as np
import pytest
import torch
from PIL import Image

from tests.support import ffhq, refinement
from tests.support.embedding import save_photos, upload_images
from tests.support.faces import FIGURES, add_mtcnn, detect, draw_faces
from tests.support.inversion import as_encoder, errors_of, project, save_encoder, tiny_encoder
from tests.support.jobs import digests, metadata
from tests.support.server import JobError, Server, until
from tests.support.stylegan import random_generator, to_bytes
from tests.support.synthesis import (
    TINY,
    add_generator,
    download_files,
    pixels_of,
    random_w_plus,
    save_generator,
)

GENERATOR = random_generator(side=16, units=12, depth=2, channels=(24, 16, 12))


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    mean = random_w_plus(GENERATOR, 500, 1).mean((0, 1))
    return save_generator(tmp_path_factory.mktemp("g") / "g.pt", GENERATOR, latent_avg=mean)


@pytest.fixture(scope="module")
def generator(server, weights):
    return add_generator(server, weights)


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    """Images that the generator can draw."""
    folder = tmp_path_factory.mktemp("known")
    for index, image in enumerate(to_bytes(GENERATOR(random_w_plus(GENERATOR, 4)[:, 0]))):
        Image.fromarray(image).save(folder / f"{index}.png")
    return sorted(folder.iterdir())


def errors(latents, paths):
    drawn = GENERATOR(torch.tensor(np.asarray(latents))).clamp(-1, 1).permute(0, 2, 3, 1).numpy()
    return np.sqrt(((127.5 * (drawn + 1) - pixels_of(paths)) ** 2).mean((1, 2, 3)))


def test_images_of_known_latents_are_recovered(server, generator, weights, known):
    result = project(server, known, generator=generator)
    table, found = errors_of(result), errors(server.read_array(result.outputs[0]), known)
    np.testing.assert_allclose(table["error_after"], found, atol=0.01)
    start = torch.load(weights)["latent_avg"].expand(4, -1)
    np.testing.assert_allclose(table["error_before"], errors(start, known), atol=0.01)
    spread = np.sqrt(pixels_of(known).var((1, 2)).mean(1))
    np.testing.assert_allclose(table["contrast"], spread, atol=0.01)
    assert (found < table["error_before"] / 5).all()
    assert "300 steps" in result.methods and not result.notes


@pytest.mark.parametrize(
    ("sizes", "device"),
    [
        (TINY, "cpu"),
        (TINY, "cpu-portable"),
        ({"side": 512, "units": 8, "depth": 1, "channels": (9, 128, 64, 64, 5, 4, 3, 2)}, "cpu"),
    ],
)
def test_steps_are_those_of_autograd_and_adam(tmp_path, sizes, device):
    network, side = random_generator(**sizes), min(sizes["side"], 256)
    network.convs[1].conv.modulation.weight[0] = network.convs[1].conv.modulation.bias[0] = 0
    start = random_w_plus(network, 50, 1).mean((0, 1))
    path = save_generator(tmp_path / "g.pt", network, latent_avg=start)
    image = refinement.shrunk(network(random_w_plus(network, 1)), side)
    Image.fromarray(to_bytes(image)[0]).save(tmp_path / "0.png")
    options = {"steps": 6, "learning_rate": 0.02, "pull": 5}
    with Server(tmp_path / "home", f"--device={device}") as own:
        generator = add_generator(own, path)
        result = project(own, [tmp_path / "0.png"], generator=generator, **options)
        ours, spread = own.read_array(result.outputs[0]), refinement.deviations_of_w(own, generator)
    targets = refinement.as_targets([tmp_path / "0.png"])
    latents, error = refinement.refine(
        network, targets, start.expand(network.rows, -1), spread, **options
    )
    np.testing.assert_allclose(errors_of(result)["error_after"], error, atol=0.01)
    moved, missed = (latents - start).norm(dim=1), (latents - torch.tensor(ours[0])).norm(dim=1)
    assert (missed < 0.01 * moved).all()


def test_pull_holds_latents_near_their_start(server, generator, weights, known):
    def distance(pull):
        result = project(server, known[:1], generator=generator, steps=40, pull=pull)
        return (
            server.read_array(result.outputs[0]) - torch.load(weights)["latent_avg"].numpy()
        ).std()

    assert distance(0) > 3 * distance(3) > 0


def test_refinement_starts_at_the_encoders_latent(server, generator, known, tmp_path):
    save_encoder(tmp_path / "e.pt", tiny_encoder(GENERATOR), GENERATOR)
    fields = {"generator": generator, "encoder": as_encoder(server, tmp_path / "e.pt")}
    start = errors(server.read_array(project(server, known[:2], **fields).outputs[0]), known[:2])
    table = errors_of(project(server, known[:2], steps=20, **fields))
    np.testing.assert_allclose(table["error_before"], start, atol=0.01)
    assert (table["error_after"] < start).all()


def test_start_is_kept_if_no_step_is_better(server, generator, weights, tmp_path):
    mean = torch.load(weights)["latent_avg"]
    Image.fromarray(to_bytes(GENERATOR(mean[None]))[0]).save(tmp_path / "mean.png")
    result = project(server, [tmp_path / "mean.png"], generator=generator, steps=3)
    np.testing.assert_array_equal(server.read_array(result.outputs[0])[0], mean.expand(6, -1))
    assert 'No step improved on the start for "mean"' in result.notes[0]


def test_latents_keep_ids_and_attributes_and_bad_fits_are_told(server, generator, known, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "10.png")
    stimuli = upload_images(server, [tmp_path / "10.png", known[2]])
    stimuli["value"]["stimulus_set"]["attributes"] = [{"name": "age", "numbers": [30, 40]}]
    result = server.run("ProjectFaces", stimuli=stimuli, generator=generator, steps=60)
    stimulus, row, unit = result.outputs[0].data.array.dimensions
    assert (stimulus.labels, stimulus.attributes[0].numbers) == (["2", "10"], [40, 30])
    assert (row.name, row.size, unit.size, unit.origin.layer) == ("row", 6, 12, "w+")
    assert 'half of the variance of 1 image ("10")' in result.notes[0]


def test_divergence_is_an_error(server, generator, known):
    with pytest.raises(JobError, match=r"0\.png: The loss diverged.*--learning-rate"):
        project(server, known[:1], generator=generator, steps=10, learning_rate=1000)


def test_threads_and_shards_change_no_bit(server, generator, weights, known, tmp_path):
    save_encoder(tmp_path / "e.pt", tiny_encoder(GENERATOR), GENERATOR)
    paths = save_photos(tmp_path / "photos", [(20, 20)] * 9, np.random.default_rng(0))

    def outcome(client):
        models = {"generator": add_generator(client, weights)}
        models["encoder"] = as_encoder(client, tmp_path / "e.pt")
        return digests(project(client, paths, steps=4, **models))

    with Server(tmp_path / "home", "--shard-time=0.01", LIKENESS_THREADS=1) as sharding:
        assert outcome(sharding) == outcome(server)


def test_cancelled_searches_free_their_worker(server, generator, known):
    fields = {"generator": generator, "stimuli": upload_images(server, known[:1])}
    searches = [server.call("ProjectFaces", steps=100_000 - slot, **fields) for slot in range(2)]
    for search in searches:
        until(lambda it=search: metadata(server, it).progress.stage == "Inverting images")
    for search in searches:
        server.call("CancelOperation", name=search.name)
    assert "1 step " in server.run("ProjectFaces", steps=1, timeout=20, **fields).methods


def test_photos_are_aligned_inverted_and_drawn_again(fresh_server, weights, tmp_path):
    server, folder, rng = fresh_server, tmp_path / "photos", np.random.default_rng(3)
    folder.mkdir()
    for name, faces in {"a": [(60, 80, 100, 14)], "b": [(70, 70, 90, 0)], "c": []}.items():
        draw_faces(rng, 130, 150, faces).save(folder / f"{name}.png")
    add_mtcnn(server)
    server.cli("models", "add", weights, "--architecture", "stylegan2", "--name", "g")
    command = "faces", "invert", folder, "--generator", "g", "--steps", 5
    assert 'No face was found in "c.png"' in server.cli(*command, status=2).stderr
    assert "are square" in " ".join(server.cli(*command, "--aligned", status=2).stderr.split())

    done = server.cli(*command, "--no-face", "skip", "--out", tmp_path / "w.npy")
    assert "left out" in done.stderr
    latents = np.load(tmp_path / "w.npy")
    rows = csv.DictReader((tmp_path / "w.errors.csv").read_text("utf-8-sig").splitlines())
    assert latents.shape == (2, 6, 12) and [row["stimulus"] for row in rows] == ["a", "b"]
    assert (tmp_path / "w.sheet.svg").read_text().count("data:image/") == 4

    paths = [folder / "a.png", folder / "b.png"]
    fields = {"generator": {"name": "g"}, "steps": 5, "reconstructions": 1}
    result = server.run("InvertFaces", stimuli=upload_images(server, paths), **fields)
    outputs = {output.name: output for output in result.outputs}
    np.testing.assert_array_equal(server.read_array(outputs[""]), latents)
    points = detect(server, paths)[0][0, 5:].reshape(5, 2)
    aligned = pixels_of(download_files(server, outputs["aligned"]))
    np.testing.assert_allclose(aligned[0], ffhq.align(Image.open(paths[0]), points, 256)[0], atol=1)
    drawn = pixels_of(download_files(server, outputs["reconstructions"]))
    np.testing.assert_allclose(drawn, to_bytes(GENERATOR(torch.tensor(latents[:1]))), atol=1)
    assert "first 1 of 2" in outputs["reconstructions"].figure.contact_sheet.caption
    for words in ("MTCNN", "FFHQ", "5 steps"):
        assert words in result.methods


def test_study_shows_reconstructions_under_the_originals(server, weights, known, tmp_path):
    server.cli("models", "add", weights, "--architecture", "stylegan2", "--name", "inverted")
    (tmp_path / "known").mkdir()
    for path in known:
        (tmp_path / "known" / path.name).write_bytes(path.read_bytes())
    (tmp_path / "study.yaml").write_text(
        "steps: {w: {faces-invert: {stimuli: known, generator: inverted, aligned: true, steps: 2}}}"
    )
    server.cli("run", tmp_path / "study.yaml", "--out", tmp_path / "report")
    report = (tmp_path / "report/report.html").read_text()
    assert report.count("data:image/") >= 8
    assert "Reconstructed" in report and "MTCNN" not in report


def test_options_of_the_detector_are_refused_for_aligned_images(server, generator, known):
    fields = {"stimuli": upload_images(server, known), "generator": generator}
    with pytest.raises(JobError, match="no effect on images that are aligned"):
        server.run("InvertFaces", aligned=True, min_face_size=30, **fields)


def test_stored_landmarks_need_no_detector(fresh_server, weights, known):
    points = [5, 5, 10, 5, 8, 8, 6, 11, 10, 11]
    columns = [{"name": n, "numbers": [v]} for n, v in zip(FIGURES[5:], points, strict=True)]
    result = fresh_server.run(
        "InvertFaces",
        stimuli=upload_images(fresh_server, known[:2]),
        generator=add_generator(fresh_server, weights),
        landmarks={"value": {"table": {"columns": [{"name": "id", "texts": ["0"]}, *columns]}}},
        no_face="NO_FACE_WHOLE_IMAGE",
        steps=1,
    )
    cut, whole = download_files(fresh_server, result.outputs[2])
    expected, *_ = ffhq.align(Image.open(known[0]), np.reshape(points, (5, 2)), 256)
    np.testing.assert_allclose(pixels_of([cut])[0], expected, atol=1)
    assert whole == known[1].read_bytes() and 'no face for "1.png"' in result.notes[0]


def test_refinement_beyond_the_memory_budget_is_refused_with_its_figure(known, tmp_path):
    path = save_generator(tmp_path / "g.pt", random_generator(units=4, depth=1, channels=[1] * 9))
    with Server(tmp_path / "home", LIKENESS_MEMORY_BUDGET="500MB") as small:
        generator = add_generator(small, path)
        project(small, known[:1], generator=generator, steps=0)
        with pytest.raises(JobError, match=r"Inverting one image needs [\d.]+ [MG]B"):
            project(small, known[:1], generator=generator)
