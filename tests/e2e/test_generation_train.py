"""`faces train`: its sources of pairs, its checkpoints, and what it refuses."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from PIL import Image

from examples.simulation.files import write_image
from tests.support.faces import add_mtcnn, draw_faces
from tests.support.generation import GENERATOR, Studio, failure, to_w
from tests.support.inversion import save_encoder, tiny_encoder
from tests.support.jobs import digests
from tests.support.mappers import record_of
from tests.support.server import Server, until

STAGES = 20
LONG = {"steps": 100 * STAGES, "stale_checks": 0, "check_every": 130, "name": "m"}
TRAIN = ["faces", "train", "--model", "pixels", "--steps", 10, "--hidden-units", 16]


@pytest.fixture
def studio(server, tmp_path):
    return Studio(server, tmp_path / "lab")


@pytest.fixture(scope="module")
def unbroken(server, tmp_path_factory):
    """The digests of that training's outputs, from a single stage."""
    studio = Studio(server, tmp_path_factory.mktemp("unbroken") / "lab")
    return digests(studio.train(checkpoint_every=LONG["steps"], **LONG))


def start_long_training(studio):
    """Returns when it is some stages in."""
    operation = studio.start_training(checkpoint_every=100, **LONG)
    until(lambda: max(studio.versions("m.checkpoint"), default=0) > 3)
    return operation


def drew_faces(studio):
    """Whether the project has PNG files, other than the one that stands in for them all."""
    chunks = studio.server.home.glob(f"chunks/{studio.project}/*")
    return sum(path.read_bytes().startswith(b"\x89PNG") for path in chunks) > 1


def test_training_killed_midway_resumes_to_the_same_weights(tmp_path, unbroken):
    with Server(tmp_path / "home") as server:
        studio = Studio(server, tmp_path / "lab")
        operation = start_long_training(studio)
        server.kill()
        server.start()
        studio.connect()
        assert not studio.versions("m")
        assert digests(studio.client.wait(operation)) == unbroken
        # Step 0 and each stage made one version, so none was run twice.
        assert studio.versions("m.checkpoint")[-1] == STAGES + 1


def test_cancelled_training_goes_on_from_its_checkpoint(studio, unbroken):
    operation = start_long_training(studio)
    studio.client.call("CancelOperation", name=operation.name)
    assert failure(studio.client, operation).code == grpc.StatusCode.CANCELLED
    assert 300 <= studio.record("m.checkpoint")["step"] < LONG["steps"]
    assert not studio.versions("m")
    assert digests(studio.train(checkpoint_every=100, **LONG)) == unbroken
    assert studio.versions("m.checkpoint") == [STAGES + 1]


def test_training_that_sleeps_between_stages_takes_the_room_of_one(tmp_path, unbroken):
    def stored_bytes():
        return sum(path.stat().st_size for path in server.home.glob("chunks/*/*"))

    with Server(tmp_path / "home", "--shard-time=0.001", LIKENESS_THREADS=1) as server:
        studio = Studio(server, tmp_path / "lab")
        studio.train(steps=0)  # Stores the pairs.
        before = stored_bytes()
        assert digests(studio.train(checkpoint_every=100, **LONG)) == unbroken
        files = studio.client.call("GetItem", name="m.checkpoint").data.model.files
        one = sum(chunk.size for file in files for chunk in file.chunks)
        assert stored_bytes() - before < 2 * one


def test_same_training_asked_for_twice_at_once_ends_well_twice(studio, unbroken):
    first = start_long_training(studio)
    second = studio.start_training(checkpoint_every=100, **LONG)
    assert digests(studio.client.wait(second)) == digests(studio.client.wait(first)) == unbroken


def test_training_whose_stages_another_has_computed_keeps_one_checkpoint(studio):
    studio.train(name="first", checkpoint_every=5)
    studio.train(name="second", checkpoint_every=15)  # Both end with the steps from 15 to 20.
    assert studio.versions("second.checkpoint") == [3]


def test_fit_that_a_study_names_as_a_checkpoint_keeps_its_outputs_and_versions(studio):
    np.save(studio.folder / "w.npy", studio.rng.normal(size=(30, 4)))
    np.save(studio.folder / "x.npy", studio.rng.normal(size=(30, 5)))
    pairs = ["--features", "x.npy", "--latents", "w.npy"]
    studio.cli("faces", "fit", *pairs, "--steps", 4, "--name", "mine")
    fit = (
        "features: x.npy, latents: w.npy, steps: 8, resume: mine.checkpoint, name: mine.checkpoint"
    )
    (studio.folder / "study.yaml").write_text(f"steps:\n  more:\n    faces-fit: {{{fit}}}\n")
    studio.cli("run", "study.yaml", "--out", "report")
    assert studio.versions("mine.checkpoint") == [1, 2]
    assert studio.versions("mine.checkpoint.checkpoint") == [1]


def test_removal_of_unnamed_data_meanwhile_does_not_spoil_a_training(studio):
    def mappers(every):
        trainings = (studio.train(samples=30, seed=it, checkpoint_every=every) for it in range(4))
        return [digests(it) for it in trainings]

    with ThreadPoolExecutor() as pool:
        disturbed = pool.submit(mappers, 10)
        while not disturbed.done():
            studio.client.call("RemoveUnnamed")
    studio.client.call("RemoveUnnamed")
    assert disturbed.result() == mappers(20)


def test_divergence_leaves_the_last_good_checkpoint_and_the_earlier_training(studio):
    good = studio.train(name="m").outputs[0].digest
    (earlier,) = studio.versions("m.checkpoint")
    # Each step multiplies the weights by 1 - 2.5, so the first few are still good.
    wild = {"learning_rate": 0.025, "weight_decay": 100, "checkpoint_every": 1, "steps": 60}
    error = failure(studio.client, studio.start_training(name="m", **wild))
    assert error.code == grpc.StatusCode.INVALID_ARGUMENT
    last = studio.record("m.checkpoint")
    assert last["step"] > 0
    assert f"The last good checkpoint, from step {last['step']}," in str(error)
    assert f"diverged by step {last['step'] + 1}" in str(error)
    studio.cli("faces", "check", "--mapper", "m.checkpoint", "--samples", 3)
    assert studio.client.call("GetItem", name="m").digest == good
    assert studio.record(f"m.checkpoint@{earlier}")["finished"]


def test_checkpoint_of_another_training_is_not_gone_on_from(studio, server, tmp_path):
    alone = Studio(server, tmp_path / "other").train(steps=40, decay_step=10, check_every=5)
    studio.train(name="m", steps=20, decay_step=10, check_every=5, seed=1)
    again = studio.train(name="m", steps=40, decay_step=10, check_every=5)
    assert digests(again) == digests(alone)


def test_one_command_gives_the_mapper_of_the_separate_ones(studio):
    studio.cli("faces", "sample", "--generator", "painter", "--samples", 200, "--out", "w.npy")
    studio.cli("faces", "synthesise", "w.npy", "--generator", "painter", "--out", "drawn")
    studio.cli("embed", "drawn", "--model", "pixels", "--out", "x.npy")
    options = ["--steps", 20, "--hidden-units", 16, "--components", 8]
    pairs = ["--features", "x.npy", "--latents", "w.npy", *options]
    studio.cli("faces", "fit", *pairs, "--name", "fitted")
    studio.cli("faces", "train", *pairs, "--name", "from-pairs")
    trained = studio.train()
    for name in ("fitted", "from-pairs"):
        assert studio.client.call("GetItem", name=name).digest == trained.outputs[0].digest
    told = record_of(studio.client, trained)
    assert (told["features"]["model"], told["features"]["options"]) == ("pixels", ["size=16"])
    assert told["generator"]["layer"] == "w"


def test_latents_without_ids_are_drawn_and_paired_by_position(studio):
    np.save(studio.folder / "w.npy", to_w(studio.rng.normal(size=(200, GENERATOR.units))))
    done = studio.cli(*TRAIN, "--generator", "painter", "--latents", "w.npy", "--name", "m")
    assert "The features predict the latents" in done.stdout
    assert "were taken for W" in " ".join(done.stderr.split())


def test_photos_are_inverted_and_their_people_held_out_whole(studio):
    studio.people("photos", "abcdefgh", photos=2)
    flags = ["--generator", "painter", "--aligned", "--inversion-steps", 3, "--name", "m"]
    assert 'Each value of "subfolder"' in studio.cli(*TRAIN, "photos", *flags).stderr
    told = studio.record("m")
    assert told["rows"] == GENERATOR.rows
    assert sorted(told["training_identities"] + told["held_out_identities"]) == list("abcdefgh")
    held_out = [f"{person}/{n}" for person in told["held_out_identities"] for n in (1, 2)]
    assert told["held_out_ids"] == held_out

    studio.people("sexes", ["female", "male"])
    assert "--identity-column" in studio.refusal(*TRAIN, "sexes", *flags)


def test_photo_with_no_face_is_refused_or_left_out(studio):
    add_mtcnn(studio.client)
    save_encoder(studio.folder / "e4e.pt", tiny_encoder(GENERATOR), GENERATOR)
    studio.cli("models", "add", "e4e.pt", "--architecture", "e4e", "--name", "e4e")
    for number in range(6):
        face = draw_faces(studio.rng, 128, 128, [(64, 64, 84, 0)])
        write_image(studio.folder / f"photos/{number}.png", face)
    write_image(studio.folder / "photos/wall.png", Image.new("RGB", (128, 128), "grey"))
    train = [*TRAIN, "photos", "--encoder", "e4e", "--align", "box", "--face-size", 8]
    message = studio.refusal(*train)
    assert "wall" in message
    assert "no_face" in message
    assert "wall" in studio.cli(*train, "--no-face", "skip", "--name", "m").stderr
    told = studio.record("m")
    assert sorted(told["training_ids"] + told["held_out_ids"]) == list("012345")

    generate = ["faces", "generate", "photos", "--mapper", "m"]
    assert "wall" in studio.refusal(*generate)
    studio.cli(*generate, "--no-face", "whole-image", "--out", "drawn")
    assert len(list((studio.folder / "drawn").iterdir())) == 7


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--model pixels", "generator is required"),
        ("--generator painter", "model is required"),
        ("--generator painter --model pixels --layer fc7", 'no layer "fc7"'),
        ("--generator painter --model pixels --aligned", "no photos are inverted"),
        ("--generator painter --model pixels --batch-size 0", "batch"),
        ("--generator painter --model pixels --identity-column who", '"who"'),
        ("--generator painter --model pixels --steps 9000 --checkpoint-every 1", "at least 5"),
        ("--generator painter --model pixels --align box", "mtcnn"),
        ("--generator pixels --model pixels", "generator"),
        ("--generator painter --model painter", "painter"),
    ],
)
def test_mistake_is_refused_before_any_face_is_drawn(studio, flags, words):
    assert words in studio.refusal("faces", "train", "--samples", 20_000, *flags.split())
    assert not drew_faces(studio)


def test_layer_too_wide_for_the_memory_is_refused_before_any_face_is_drawn(studio):
    train = ["faces", "train", "--generator", "painter", "--model", "pixels", "--size", 1024]
    assert "of memory" in studio.cli(*train, status=1).stderr
    assert not drew_faces(studio)
    studio.train(samples=20, steps=0)
    assert drew_faces(studio)
