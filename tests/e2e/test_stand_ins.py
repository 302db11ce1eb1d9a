"""The stand-ins of `likeness run --check` are never named, exported or taken for results."""

import json

import grpc
import numpy as np
import pytest
from PIL import Image

from examples.simulation.files import write_image
from tests.support.faces import add_mtcnn
from tests.support.inversion import save_encoder, tiny_encoder
from tests.support.lab_folder import IDS, SOUND, Lab
from tests.support.server import JobError, message_class
from tests.support.stylegan import random_generator
from tests.support.synthesis import TINY, save_generator

# It has a stand-in of each kind: features, RDMs, tables, a model and epochs.
STUDY = (
    SOUND
    + """  layers: {layer-rdms: {stimuli: images, model: tiny, name: layers}}
  trained: {fine-tune: {stimuli: photos, model: tiny, epochs: 1, name: trained}}
  retrained: {rdm: {features: {embed: {stimuli: images, model: trained}}, name: retrained}}
  epochs: {preprocess: {recordings: bids, tmin: -0.1, tmax: 0.2, name: epochs}}
  decoded: {decode: {epochs: epochs, iterations: 3, name: decoded}}
  resampled: {evaluate: {data: people.csv, models: truth.csv, name: resampled}}
"""
)
FACES = """steps:
  mapper:
    faces-train: {generator: painter.pt, model: tiny, samples: 30, steps: 20, name: mapper}
  fitted: {faces-fit: {features: features.npy, latents: latents.npy, steps: 20, name: fitted}}
  random: {faces-generate: {generator: painter.pt, samples: 2, name: random}}
  inverted: {faces-invert: {stimuli: images, generator: painter.pt, aligned: true, steps: 1}}
  drawn: {faces-generate: {stimuli: images, mapper: mapper, generator: painter.pt, model: tiny}}
  judged: {faces-check: {mapper: mapper, samples: 4, generator: painter.pt, model: tiny}}
"""


def make_lab(server, folder):
    lab = Lab(server, folder).filled()
    lab.images("photos", [f"{person}/{photo}" for person in "ab" for photo in range(6)])
    lab.bids()
    (lab.folder / "study.yaml").write_text(STUDY)
    return lab


def results(lab):
    """(operation, command, Result without data) of each job that has succeeded."""
    for job in lab.client.call("ListOperations", page_size=1000).operations:
        if job.HasField("response"):
            command = message_class("JobMetadata").FromString(job.metadata.value).command
            yield job.name, command, message_class("Result").FromString(job.response.value)


def names(lab):
    return json.loads(lab.cli("ls", "--json").stdout)


@pytest.fixture(scope="module")
def checked(server, tmp_path_factory):
    """A lab whose study has been checked, and its stand-ins."""
    lab = make_lab(server, tmp_path_factory.mktemp("checked") / "lab")
    assert {row["status"] for row in lab.check()} >= {"read", "rehearsed"}
    assert names(lab) == []
    stand_ins = [each for each in results(lab) if each[2].provenance.precision == "stand-in"]
    commands = {"embed", "rdm", "evaluate", "anova", "fine-tune", "preprocess", "decode"}
    assert {command for _, command, _ in stand_ins} >= commands | {"layer-rdms"}
    # With few resamples, the last step has one under the very request that the run will make.
    assert [command for _, command, _ in stand_ins].count("evaluate") == 2
    return lab, stand_ins


def assert_withheld(lab, stand_ins):
    call = lab.client.call
    for digest in {output.digest for *_, result in stand_ins for output in result.outputs}:
        data = {"digest": digest}
        for attempt in (
            lambda data=data: call("CreateItem", name="kept", data=data),
            lambda data=data: call("GetItem", name=data["digest"]),
            lambda data=data: list(call("Export", data=data, format="csv")),
        ):
            with pytest.raises(grpc.RpcError, match="This is a stand-in"):
                attempt()


def test_no_call_names_shows_or_exports_a_stand_in(checked):
    assert_withheld(*checked)


def test_no_real_job_or_client_reads_a_stand_in(checked):
    lab, stand_ins = checked
    first = {command: {"digest": result.outputs[0].digest} for _, command, result in stand_ins}
    images = {"digest": lab.client.import_path("stimuli", lab.folder / "images").digest}
    for method, fields in {
        "ComputeRdm": {"features": first["embed"]},
        "Compare": {"rdms": [first["rdm"] | {"label": label} for label in "ab"]},
        "Anova": {"tables": [first["evaluate"]]},
        "Embed": {"stimuli": images, "model": first["fine-tune"]},
        "Decode": {"epochs": [first["preprocess"]]},
    }.items():
        with pytest.raises(JobError, match="This is a stand-in"):
            lab.client.run(method, **fields)
    with pytest.raises(grpc.RpcError, match="This is a stand-in"):
        list(lab.client.call("ReadArray", array=first["embed"]))


def test_the_job_of_a_stand_in_gives_no_output(checked, tmp_path):
    lab, stand_ins = checked
    for operation, _, _ in stand_ins:
        with pytest.raises(grpc.RpcError, match="This is a stand-in"):
            lab.client.call("GetOperation", name=operation)
    number = next(name for name, command, _ in stand_ins if command == "evaluate").split("/")[-1]
    refusal = lab.cli("jobs", "wait", number, "--out", tmp_path / "scores.csv", status=2).stderr
    assert "This is a stand-in" in refusal and not list(tmp_path.iterdir())


def test_a_run_after_a_check_writes_the_bytes_of_one_without(checked, server, tmp_path):
    lab, stand_ins = checked
    other = make_lab(server, tmp_path / "lab")
    reports = []
    for each in (lab, other):
        each.run()
        files = (each.folder.parent / "report").rglob("*.*")
        reports.append({file.name: file.read_bytes() for file in files})
    assert reports[0] == reports[1] and b"stand-in" not in b"".join(reports[0].values())
    assert not [job for job in results(other) if job[2].provenance.precision == "stand-in"]
    stored = [
        {(it["name"].split("/")[-1], it["digest"]) for it in names(it)} for it in (lab, other)
    ]
    assert stored[0] == stored[1] and len(stored[0]) > 8
    assert {row["status"] for row in lab.check()} <= {"read", "note", "computed"}


def test_a_client_cannot_pass_for_a_rehearsal(server):
    rdm = server.put_array(np.ones(3), ["pair"])
    with pytest.raises(JobError, match="may not start with") as refusal:
        server.run("Compare", rdms=[rdm], request_id="rehearsal/full/1")
    assert refusal.value.code == grpc.StatusCode.INVALID_ARGUMENT


def test_a_check_gives_no_real_mapper_latent_or_image(server, tmp_path):
    lab = Lab(server, tmp_path / "lab").filled()
    save_generator(lab.folder / "painter.pt", random_generator(**TINY))
    np.save(lab.folder / "features.npy", lab.rng.normal(size=(30, len(IDS))))
    np.save(lab.folder / "latents.npy", lab.rng.normal(size=(30, TINY["units"])))
    lab.check(FACES)
    faces = [job for job in results(lab) if job[1].startswith("faces-")]
    assert {command for _, command, _ in faces} >= {"faces-train", "faces-fit", "faces-synthesise"}
    assert {result.provenance.precision for *_, result in faces} == {"stand-in"}
    assert_withheld(lab, faces)
    assert names(lab) == []

    wrong = FACES.replace("samples: 30", "layer: nine").replace("samples: 2", "frames: 3")
    assert [line for line, _ in lab.mistakes(wrong)] == [3, 5]
    lab.check(FACES)
    assert lab.run("judged")
    assert {row["status"] for row in lab.check()} <= {"read", "note", "computed"}


def test_a_check_goes_on_after_an_inversion(server, tmp_path):
    lab = Lab(server, tmp_path / "lab").filled()
    add_mtcnn(lab.client)
    generator = random_generator(**TINY)
    save_encoder(lab.folder / "e4e.pt", tiny_encoder(generator), generator)
    lab.cli("models", "add", "e4e.pt", "--architecture", "e4e", "--name", "e4e")
    for each in IDS:
        write_image(lab.folder / f"oblong/{each}.png", Image.new("RGB", (40, 30)))
    study = """steps:
  w: {faces-invert: {stimuli: oblong, generator: e4e, encoder: e4e}}
  fitted: {faces-fit: {features: {embed: {stimuli: w.aligned, model: tiny}}, latents: w}}
  drawn: {faces-synthesise: {latents: w, generator: e4e}}
  trained: {faces-train: {stimuli: oblong, encoder: e4e, model: tiny}}
"""
    rows = lab.check(study)
    assert {row["line"] for row in rows if row["status"] == "rehearsed"} == {2, 3, 4, 5}
    assert "No face was looked for" in str(rows)
    assert_withheld(lab, [job for job in results(lab) if job[1].startswith("faces-")])

    later = study.replace("latents: w}", "latents: w, identity_column: nobody}")
    assert [line for line, _ in lab.mistakes(later)] == [3]
    [(line, message)] = lab.mistakes(study.replace("encoder: e4e}", "aligned: true}"))
    assert line == 2 and "Aligned images are square" in message
