"""Simulated files that only one page of the manual uses, or uses in its own way."""

import itertools
import json
import shutil

import numpy as np
from PIL import Image

from examples.arrangement_recognition import simulate as arrangements
from examples.perception_memory.simulate import MEMORY, PERCEPTION, Items, Simulation
from examples.simulation.eeg import CONDITIONS
from examples.simulation.faces import draw_face
from examples.simulation.files import write_image
from examples.simulation.words import biography, captions
from tests.e2e.tiny_onnx import graph, model, node, port
from tests.support import manual_eeg
from tests.support.manual_files import (
    IDS,
    PAIRS,
    PEOPLE,
    PHOTOS,
    axis,
    in_subfolders,
    save_labelled,
    write_stimuli,
)


def for_readme(lab):
    """A folder that `likeness init` has no question about."""
    write_stimuli(lab)
    shutil.copytree(lab.folder / "images", lab.folder / "my-data/images")
    shutil.copy(lab.folder / "categories.csv", lab.folder / "my-data")
    lab.rdms("my-data/people", axis("participant", PEOPLE))


def for_perception_and_memory(lab):
    simulation, items = Simulation(lab.folder, lab.rng), Items.faces("Face", 12, lab.rng)
    facts = []
    for n, name in enumerate(items.ids):
        write_image(lab.folder / f"faces/{name}.jpg", draw_face(items.visual[n], lab.rng))
        job = ["actor", "politician"][n // 6]
        facts.append(
            (name, "fm"[n % 2], job, 30 + 4 * n, f"{name}. {biography(items.semantic[n])}")
        )
    lab.table("facts.csv", "id gender occupation age paragraph", facts)
    seeing, recalling = simulation.people(6), simulation.people(5)
    header = "participant left right rating rt"
    lab.table("perception.csv", header, simulation.ratings(items, PERCEPTION, seeing))
    for person in recalling:
        trials = [row[1:] for row in simulation.ratings(items, MEMORY, [person])]
        lab.table(f"memory/{person}.csv", header.removeprefix("participant "), trials)
    known = simulation.familiarity(items, seeing + recalling, strangers=seeing[:1])
    lab.table("known.csv", "participant stimulus known", known)


def for_generated_faces(lab):
    names = [f"person_{letter}" for letter in "abcdef"]
    lab.photos("people", [f"{name}/{number}" for name in names for number in (1, 2)])
    for task in ("real", "drawn"):
        rated = lab.ratings(names, highest_when_similar=False)
        lab.table(f"{task}.csv", "participant left right rating rt", rated)


def old_and_new(lab, ids):
    """The study list and the test trials. Everyone studies half of the first two thirds."""
    listed, tested, pool = [], [], 2 * len(ids) // 3
    for person in PEOPLE:
        studied = lab.rng.choice(ids[:pool], pool // 2, replace=False)
        listed += [(person, name) for name in studied]
        for name in ids:
            old = int(name in studied)
            tested.append(
                (person, name, old, np.clip(round(lab.rng.normal(3 + 2 * old, 1.5)), 1, 6))
            )
    return listed, tested


def for_arrangements_and_recognition(lab):
    arranged = arrangements.write_drawings(lab.folder / "images", 3, lab.rng)
    (lab.folder / "images.csv").rename(lab.folder / "categories.csv")
    said = [(it.id, text) for it in arranged for text in captions(it.category, it.hue, lab.rng)]
    lab.table("captions.csv", "image caption", said)
    for person in PEOPLE:
        placed = arrangements.arrange(arranged, lab.rng)
        lab.table(f"arrangements/{person}.csv", "trial stimulus x y", placed)
    tested = arrangements.write_drawings(lab.folder / "tested", 4, lab.rng)
    listed, trials = old_and_new(lab, [it.id for it in tested])
    lab.table("studied.csv", "participant stimulus", listed)
    lab.table("test.csv", "participant stimulus old response", trials)


def for_eeg_and_suppression(lab):
    manual_eeg.write_runs(lab.folder, lab.rng)
    lab.faces()


def for_behaviour(lab):
    positions = [
        {"id": it, "x": x, "y": y} for it, (x, y, *_) in zip(IDS, lab.seen(12), strict=True)
    ]
    task = {
        "task": {"name": "ma1", "task_type": "multiarrange"},
        "stimuli": [{"id": it, "name": it} for it in IDS],
        "trials": [{"positions": positions}],
    }
    tree = {person: {"tasks": [task]} for person in ("able-fly", "clean-koi")}
    (lab.folder / "Meadows_study_v_v1_tree.json").write_text(json.dumps(tree))


def for_rdms(lab):
    lab.features("photos", in_subfolders("stimulus", PHOTOS))
    lab.features("names", axis("stimulus", sorted({it.split("/")[0] for it in PHOTOS})))
    numbers = [f"caption{n}" for n in range(1, 37)]
    lab.features("captions", axis("stimulus", numbers))
    lab.table("captions.csv", "id image", zip(numbers, IDS * 3, strict=True))
    np.save(lab.folder / "betas.npy", np.vstack([lab.seen(12) for _ in range(4)]))
    lab.table("trials.csv", "condition run", [(it, run) for run in range(4) for it in IDS])


def for_recognition(lab):
    listed, trials = old_and_new(lab, IDS)
    lab.table("study.csv study_trials.csv", "participant stimulus", listed)
    lab.table("test.csv", "participant stimulus old response", trials)
    header = "participant stimulus old response variant recording"
    lab.table("test_trials.csv", header, [(*it, 1, 48 + PEOPLE.index(it[0])) for it in trials])


def for_geometry(lab):
    lab.features("features", in_subfolders("stimulus", PHOTOS))
    lab.rdms("vgg clip", pairs=in_subfolders("pair", PHOTOS))
    pairs = [(a, b, int(a[:-1] == b[:-1])) for a, b in itertools.combinations(PHOTOS, 2)]
    lab.table("pairs.csv", "a b same", pairs)


def for_clusters(lab):
    people, times = axis("participant", PEOPLE), {"name": "time", "size": 30}
    kinds = [axis("model", ["trained", "untrained"]), axis("layer", ["conv", "fc"])]
    for name in ("accuracy", "seen", "imagined"):
        save_labelled(
            lab.folder / f"{name}.npy", lab.rng.normal(0.53, 0.05, (8, 30)), people, times
        )
    save_labelled(
        lab.folder / "fits.npy", lab.rng.normal(size=(8, 2, 2, 30)), people, *kinds, times
    )


def for_peers(lab):
    for_clusters(lab)
    lab.rdms("over_time", axis("participant", PEOPLE), {"name": "time", "size": 5})


def for_neural_rdms(lab):
    conditions = ["face", "face_recalled", "house", "house_recalled"]
    lab.rdms("layers", axis("layer", ["conv", "fc"]), pairs=axis("pair", conditions))
    (lab.folder / "conditions.txt").write_text("\n".join(conditions))
    (lab.folder / "hypotheses").mkdir()
    for name in ("category", "memory"):
        np.save(lab.folder / f"hypotheses/{name}.npy", lab.squares(4))


def for_mechanisms(lab):
    pairs, mechanisms = axis("pair", sorted(CONDITIONS)), ["fatigue", "sharpening", "none"]
    lab.rdms("rdms", axis("participant", PEOPLE), {"name": "time", "size": 10}, pairs=pairs)
    settings = axis("setting", mechanisms, mechanism=mechanisms)
    lab.rdms("trained untrained", settings, axis("layer", ["conv", "fc"]), pairs=pairs)


def for_formats(lab):
    for person in PEOPLE:
        lab.table(f"subjects/{person}.csv", "a b rating", [(*pair, 4) for pair in PAIRS])


def for_eeg_formats(lab):
    manual_eeg.write_epochs(lab.folder, lab.rng)
    (lab.folder / "epochs").rename(lab.folder / "data")
    np.savetxt(lab.folder / "accuracies.csv", lab.rng.random((8, 30)), delimiter=",")


def for_scrambling(lab):
    write_image(lab.folder / "face.png", Image.radial_gradient("L").point(lambda it: 255 - it))


def for_onnx(lab):
    nodes = [node("GlobalAveragePool", "x", "pooled"), node("Flatten", "pooled", "fc7")]
    network = model(graph(nodes, [port("x", ("n", 3, 224, 224))], [port("fc7")]))
    (lab.folder / "ours.onnx").write_bytes(network)


# What a page has beside the common files, or in their place.
OWN_FILES = {
    "README": for_readme,
    "arrangements-and-recognition": for_arrangements_and_recognition,
    "behaviour": for_behaviour,
    "clusters": for_clusters,
    "eeg-and-suppression": for_eeg_and_suppression,
    "eeg-formats": for_eeg_formats,
    "formats": for_formats,
    "generated-faces": for_generated_faces,
    "geometry": for_geometry,
    "mechanisms": for_mechanisms,
    "neural-rdms": for_neural_rdms,
    "onnx": for_onnx,
    "peers": for_peers,
    "perception-and-memory": for_perception_and_memory,
    "rdms": for_rdms,
    "recognition": for_recognition,
    "scrambling": for_scrambling,
}
