"""Detection and alignment, on MTCNN's real weights.

Expected values: facenet-pytorch's, recorded; Pillow for crops; SciPy for the template's warp.
"""

import csv
import os
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

from tests.support.embedding import embed, refusal, run_embed, upload_images
from tests.support.faces import (
    add_mtcnn,
    assert_same_faces,
    detect,
    detect_by_peer,
    draw_faces,
    mtcnn_folder,
    save_turned,
)
from tests.support.jobs import digests
from tests.support.server import JobError, Server, columns, until

BOX = {"align": "ALIGNMENT_BOX"}
SCENES = {
    "crowd": (421, 333, [(90, 100, 150, 0), (215, 170, 70, 10), (330, 250, 130, -20)]),
    "edges": (301, 203, [(285, 60, 90, 0), (150, 20, 80, 0), (14, 170, 70, 5), (200, 150, 36, 0)]),
    "empty": (97, 120, []),
    "one": (130, 150, [(60, 80, 100, 14)]),
    "speck": (11, 3, []),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home")) as running:
        add_mtcnn(running)
        yield running


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("scenes"), np.random.default_rng(3)
    for name, scene in SCENES.items():
        draw_faces(rng, *scene).save(folder / f"{name}.png")
    return {name: folder / f"{name}.png" for name in SCENES}


def rounded(images, figures=None):
    return [faces[:, :figures].round(4) for faces in images]


def aligned(server, paths, **fields):
    """[image, y, x, channel], as the pixel model sees them."""
    side = fields.get("face_size", 160)
    pixels = embed(server, paths, "pixels", **fields)[""]
    return pixels.reshape(-1, 3, side, side).transpose(0, 2, 3, 1)


@pytest.mark.parametrize("options", [{}, {"min_face_size": 47, "thresholds": [0.5, 0.3, 0.9]}])
def test_drawn_faces_are_found_where_facenet_finds_them(server, scenes, peer, options):
    paths = [path for name, path in scenes.items() if name != "speck"]  # It breaks the peer.
    expected = peer(lambda: rounded(detect_by_peer(paths, **options)))
    assert sum(map(len, expected)) >= 6
    assert_same_faces(detect(server, paths, **options), expected)


def test_real_faces_have_facenets_boxes(server, shared_data, peer):
    paths = sorted((shared_data / "lu-ku/stimuli").iterdir())
    expected = peer(lambda: rounded(detect_by_peer(paths), 5))
    assert sum(map(len, expected)) >= 60
    assert_same_faces(detect(server, paths), expected)


def test_faces_are_found_in_the_upright_image(server, scenes, tmp_path):
    paths = [tmp_path / f"turned{orientation}.png" for orientation in range(1, 9)]
    for orientation, path in enumerate(paths, 1):
        save_turned(Image.open(scenes["crowd"]), path, orientation)
    upright, *turned = detect(server, paths)
    assert len(upright) == 3
    np.testing.assert_array_equal(turned, [upright] * 7)
    faces = aligned(server, paths, **BOX)
    assert (faces == faces[0]).all()


def test_table_lists_images_without_a_face(server, scenes, tmp_path):
    done = server.cli("detect", scenes["one"].parent, "--out", tmp_path / "faces.csv")
    rows = list(csv.DictReader((tmp_path / "faces.csv").read_text("utf-8-sig").splitlines()))
    assert [row["stimulus"] for row in rows if row["faces"] == "0"] == ["empty", "speck"]
    assert [row["left"] for row in rows if row["faces"] == "0"] == ["", ""]
    assert [(row["face"], row["chosen"]) for row in rows[:3]] == [
        ("1", "1"),
        ("2", "0"),
        ("3", "0"),
    ]
    assert "in 3 of 5 images" in done.stdout
    told = " ".join(done.stderr.split())
    assert 'No face was found in 2 images ("empty.png" and "speck.png")' in told
    assert 'Several faces were found in 2 images ("crowd.png" and "edges.png")' in told


@pytest.mark.parametrize("rule", ["largest", "probable", "central", "weighted", "refuse"])
def test_rule_chooses_among_several_faces(server, scenes, rule):
    stimuli = upload_images(server, [scenes["crowd"]])
    result = server.run("DetectFaces", stimuli=stimuli, several_faces=f"FACE_CHOICE_{rule.upper()}")
    table = {name: np.array(values) for name, values in columns(result.outputs[0]).items()}
    area = (table["right"] - table["left"]) * (table["bottom"] - table["top"])
    away = np.hypot(table["left"] + table["right"] - 421, table["top"] + table["bottom"] - 333) / 2
    merits = {
        "largest": area,
        "probable": table["probability"],
        "central": -away,
        "weighted": area - 2 * away**2,
    }
    assert merits["largest"].argmax() != merits["central"].argmax()
    expected = [merits[rule].argmax()] if rule in merits else []
    assert list(np.flatnonzero(table["chosen"])) == expected


@pytest.mark.parametrize(("side", "margin"), [(160, 0), (57, 21)])
def test_box_is_cut_out_as_by_pillow(server, scenes, side, margin):
    paths = [scenes[name] for name in ("crowd", "edges", "one")]
    ours = aligned(server, paths, **BOX, face_size=side, margin=margin)
    for path, faces, face in zip(paths, detect(server, paths), ours, strict=True):
        image, (low, high) = Image.open(path), faces[0, 1:5].reshape(2, 2)
        extra = margin * (high - low) / (side - margin) / 2
        box = np.clip([low - extra, high + extra], 0, image.size).astype(int).ravel()
        wide = image.crop(box).resize((side, box[3] - box[1]), Image.Resampling.BILINEAR)
        np.testing.assert_array_equal(face, wide.resize((side, side), Image.Resampling.BILINEAR))


def test_landmarks_are_brought_to_the_template(server, scenes):
    paths = [scenes["edges"], scenes["one"]]
    side, margin = 224, 40
    x, y = (
        [38.2946, 73.5318, 56.0252, 41.5493, 70.7299],
        [51.6963, 51.5014, 71.7366, 92.3655, 92.2041],
    )
    template = np.column_stack([x, y]) * (side - margin) / 112 + margin / 2
    options = {"face_size": side, "margin": margin, "background": "black"}
    ours = aligned(server, paths, align="ALIGNMENT_LANDMARKS", **options)
    for path, faces, face in zip(paths, detect(server, paths), ours, strict=True):
        design = [
            row for x, y in faces[0, 5:].reshape(5, 2) for row in ([x, -y, 1, 0], [y, x, 0, 1])
        ]
        a, b, right, down = np.linalg.lstsq(design, template.ravel())[0]
        back = np.linalg.inv([[a, b, 0, down], [-b, a, 0, right], [0, 0, 1, 0], [0, 0, 0, 1]])
        pixels = np.asarray(Image.open(path), float)
        warped = ndimage.affine_transform(
            pixels, back, output_shape=face.shape, order=1, mode="grid-constant"
        )
        np.testing.assert_allclose(face, warped, atol=0.501)


def test_shrinking_to_the_template_does_not_alias(server, tmp_path):
    pixels = np.asarray(draw_faces(np.random.default_rng(0), 600, 600, [(300, 300, 400, 8)]))
    stripes = np.where(np.arange(600) % 2, 20, -20)[:, None]
    paths = [tmp_path / "plain.png", tmp_path / "striped.png"]
    Image.fromarray(pixels.clip(20, 235)).save(paths[0])
    Image.fromarray((pixels.clip(20, 235) + stripes).astype(np.uint8)).save(paths[1])
    plain, striped = aligned(server, paths, align="ALIGNMENT_LANDMARKS", face_size=48)
    assert np.median(abs(plain - striped)) <= 2


def test_exported_faces_are_what_a_model_sees(server, scenes, tmp_path):
    folder = scenes["one"].parent
    done = server.cli("align", folder, "--no-face", "skip", "--out", tmp_path / "faces")
    assert "left out" in done.stderr
    files = sorted((tmp_path / "faces").iterdir())
    assert [file.name for file in files] == ["crowd.png", "edges.png", "one.png"]
    seen = aligned(server, [folder / file.name for file in files], **BOX)
    np.testing.assert_array_equal([Image.open(file) for file in files], seen)


def test_aligned_stimuli_keep_their_attributes(server, scenes):
    stimuli = upload_images(server, [scenes["one"], scenes["empty"], scenes["crowd"]])
    attributes = [{"name": "age", "numbers": [1, 2, 3]}, {"name": "kind", "texts": list("abc")}]
    stimuli["value"]["stimulus_set"]["attributes"] = attributes
    result = server.run("AlignFaces", stimuli=stimuli, no_face="NO_FACE_SKIP")
    kept = result.outputs[0].data.stimulus_set
    assert (kept.ids, kept.attributes[0].numbers) == (["crowd", "one"], [3, 1])
    assert kept.attributes[1].texts == ["c", "a"]


def test_all_images_that_cannot_be_aligned_are_named_at_once(server, scenes):
    paths = list(scenes.values())
    message = refusal(server, paths, **BOX, several_faces="FACE_CHOICE_REFUSE")
    assert 'No face was found in 2 images ("empty.png" and "speck.png")' in message
    assert 'Several faces were found in 2 images ("crowd.png" and "edges.png")' in message
    assert "Several" not in refusal(server, paths, **BOX)
    with pytest.raises(JobError, match=r"empty\.png.*speck\.png"):
        server.run("AlignFaces", stimuli=upload_images(server, paths))


def test_whole_image_is_used_on_request_and_told(server, scenes):
    paths = [scenes["crowd"], scenes["empty"]]
    for _ in range(2):  # The second time, the features of the first two may be known.
        result = run_embed(server, paths, "pixels", **BOX, no_face="NO_FACE_WHOLE_IMAGE")
        assert list(result.notes) == [
            'No face was found in "empty.png". Such images were used whole.',
            'Several faces were found in "crowd.png", and the largest was chosen.',
        ]
        paths = [*paths, scenes["one"]]
    for words in ("MTCNN", "0.6, 0.7, 0.7", "160 × 160", "no margin", "(1 of 3) were used whole"):
        assert words in result.methods
    whole = embed(server, [scenes["empty"]], "pixels", size=160)[""]
    np.testing.assert_array_equal(server.read_array(result.outputs[0])[1], whole[0])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"margin": 8}, "no effect without align"),
        ({**BOX, "margin": 160}, "below 160"),
        ({**BOX, "thresholds": [0.5, 0.5]}, "three thresholds"),
        ({**BOX, "thresholds": [0.5, 0.5, float("nan")]}, "thresholds must be a finite number"),
        ({**BOX, "no_face": "NO_FACE_SKIP"}, "`align` can leave images out"),
        ({**BOX, "detector": {"name": "pixels"}}, "not a face detector"),
    ],
)
def test_bad_options_are_refused(server, scenes, fields, words):
    assert words in refusal(server, [scenes["one"]], **fields)


def test_bad_weights_are_refused(server, scenes, tmp_path):
    def fault():
        model = {"architecture": "mtcnn", "files": server.upload_path(tmp_path)}
        return refusal(server, [scenes["one"]], **BOX, detector={"value": {"model": model}})

    shutil.copytree(mtcnn_folder(), tmp_path, dirs_exist_ok=True)
    weights = torch.load(tmp_path / "onet.pt")
    weights["dense6_2.bias"] += 1e30
    torch.save(weights, tmp_path / "onet.pt")
    assert "senseless boxes" in fault()
    shutil.copy(tmp_path / "rnet.pt", tmp_path / "onet.pt")
    assert "onet.pt" in fault()
    (tmp_path / "onet.pt").unlink()
    assert "no onet.pt" in fault()


def test_missing_detector_says_where_to_get_it(fresh_server, scenes):
    with pytest.raises(JobError, match="facenet-pytorch.*likeness models add"):
        detect(fresh_server, [scenes["one"]])


def test_a_network_sees_the_aligned_stimuli_as_it_sees_aligned_images(server, scenes):
    options = {"align": "ALIGNMENT_LANDMARKS", "no_face": "NO_FACE_WHOLE_IMAGE", "face_size": 99}
    paths = [scenes["crowd"], scenes["empty"]]
    faces = server.run("AlignFaces", stimuli=upload_images(server, paths), **options).outputs[0]
    later = server.run("Embed", stimuli={"digest": faces.digest}, model={"name": "resnet18"})
    at_once = embed(server, paths, "resnet18", **options)[""]
    np.testing.assert_array_equal(server.read_array(later.outputs[0]), at_once)


def test_study_detects_and_aligns(server, scenes, tmp_path):
    for name in ("crowd", "edges", "one"):
        (tmp_path / "photos").mkdir(exist_ok=True)
        shutil.copy(scenes[name], tmp_path / "photos")
    (tmp_path / "study.yaml").write_text(
        """
        steps:
          found: {detect: {stimuli: photos, thresholds: [0.5, 0.6, 0.7]}}
          cut: {align: {stimuli: photos, by: landmarks}}
          first: {rdm: {features: {embed: {stimuli: cut, model: pixels}}}}
          second: {rdm: {features: {embed: {stimuli: photos, model: pixels, align: box}}}}
        """
    )
    server.cli("run", tmp_path / "study.yaml", "--out", tmp_path / "report")
    report = (tmp_path / "report/report.html").read_text()
    for words in ("0.5, 0.6, 0.7", "template", "stretched to 160", "Several faces were found"):
        assert words in report


def test_shards_find_the_same_faces(server, scenes, tmp_path):
    paths = [
        Path(shutil.copy(scenes[name], tmp_path / f"{name}{i}.png"))
        for i in range(9)
        for name in scenes
    ]

    def outcome(client):
        stimuli = upload_images(client, paths)
        found = client.run("DetectFaces", stimuli=stimuli)
        cut = client.run("AlignFaces", stimuli=stimuli, no_face="NO_FACE_SKIP", face_size=16)
        return digests(found), list(found.notes), digests(cut), refusal(client, paths, **BOX)

    with Server(tmp_path / "home", "--shard-time=0.01", LIKENESS_THREADS=3) as sharding:
        add_mtcnn(sharding)
        assert outcome(sharding) == outcome(server)


def test_fifty_megapixels_take_little_memory_and_can_be_cancelled(scenes, tmp_path):
    photo = Image.new("RGB", (8660, 5774), "grey")
    photo.paste(Image.open(scenes["one"]).resize((1300, 1500)), (7000, 4000))
    photo.save(tmp_path / "large.jpg")
    with Server(tmp_path / "home", LIKENESS_MEMORY_BUDGET="400MB", LIKENESS_THREADS=2) as own:
        process = Path(f"/proc/{own.process.pid}")

        def seconds_worked():
            return int((process / "stat").read_text().split()[13]) / os.sysconf("SC_CLK_TCK")

        add_mtcnn(own)
        start = seconds_worked()
        stimuli = upload_images(own, [tmp_path / "large.jpg"])
        long = own.call("DetectFaces", stimuli=stimuli, min_face_size=6)  # Over 10¹² operations.
        until(lambda: seconds_worked() > start + 0.7)
        own.call("CancelOperation", name=long.name)
        cancelled = seconds_worked()
        time.sleep(0.5)
        assert seconds_worked() < cancelled + 0.2

        (faces,) = detect(own, [tmp_path / "large.jpg"], min_face_size=40)
        assert (faces[0, 1:3] < (7600, 4800)).all() and (faces[0, 3:5] > (7600, 4800)).all()
        peak = re.search(r"VmHWM:\s*(\d+) kB", (process / "status").read_text())
        assert int(peak[1]) < 600_000  # The photo alone would take that in float32.
