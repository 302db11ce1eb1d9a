"""FFHQ's alignment, and stored landmarks. Expected values: tests/support/ffhq.py."""

import csv

import numpy as np
import pytest
from PIL import Image

from tests.support import ffhq
from tests.support.embedding import draw_photo, embed, upload_images
from tests.support.faces import FIGURES, add_mtcnn, detect, draw_faces, save_turned
from tests.support.jobs import digests
from tests.support.server import JobError, Server

FACE = np.array([[-1, 0], [1, 0], [0, 1], [-0.8, 2], [0.8, 2]]) / 2  # The eyes are 1 apart.
FIVE = FIGURES[5:]


def placed(x, y, eye_distance, degrees=0):
    turned = (FACE @ [1, 1j]) * eye_distance * np.exp(1j * np.radians(degrees)) + complex(x, y)
    return np.column_stack([turned.real, turned.imag]).astype(np.float32)


def table(ids, values, names=FIVE, **more):
    values = np.reshape(values, (len(ids), -1)).T.tolist()
    columns = [{"name": n, "numbers": v} for n, v in zip(names, values, strict=True)]
    columns += [{"name": name, "numbers": numbers} for name, numbers in more.items()]
    return {"value": {"table": {"columns": [{"name": "stimulus", "texts": ids}, *columns]}}}


def run(server, paths, landmarks, **fields):
    fields = {"align": "ALIGNMENT_FFHQ", "face_size": 32} | fields
    stimuli = upload_images(server, paths)
    return server.run("AlignFaces", stimuli=stimuli, landmarks=landmarks, **fields)


def pixels(server, result):
    output = result.outputs[0]
    flat = server.run("Embed", stimuli={"digest": output.digest}, model={"name": "pixels"})
    values = server.read_array(flat.outputs[0])
    side = round((values.shape[1] / 3) ** 0.5)
    return values.reshape(-1, 3, side, side).transpose(0, 2, 3, 1)


def assert_same(ours, expected):
    """A value that lies between two levels may be rounded either way."""
    difference = abs(ours - np.asarray(expected, float))
    assert difference.max() <= 1
    assert difference.mean() < 0.01


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for name in ("007", "010"):
        draw_photo(rng, 150, 170).save(folder / f"{name}.png")
    return sorted(folder.iterdir())


def test_heads_are_framed_as_by_pillow_and_scipy(server, tmp_path):
    rng, paths, faces = np.random.default_rng(1), [], []
    for index in range(24):
        size = rng.integers(20, 200, 2) + index % 2 * 200
        paths.append(tmp_path / f"{index}.png")
        draw_photo(rng, *size).save(paths[-1])
        distance = min(size) * rng.uniform(0.2, 0.6) ** 2 + 1
        face = placed(*size * rng.uniform(0.3, 0.7, 2), distance, rng.uniform(-50, 50))
        faces.append((face + rng.normal(0, distance / 10, (5, 2))).astype(np.float32))
    ids = [path.stem for path in paths]
    ours = pixels(server, run(server, paths, table(ids[::-1], faces[::-1]), face_size=21))
    images, *steps = zip(*map(ffhq.align, map(Image.open, paths), faces, [21] * 24), strict=True)
    assert len(set(zip(*steps, strict=True))) == 4  # With and without shrinking and padding.
    assert_same(ours, images)


def test_detector_and_its_table_give_the_same_faces(fresh_server, server, tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    photo = draw_faces(np.random.default_rng(3), 260, 200, [(80, 90, 130, 12), (205, 90, 70, 0)])
    save_turned(photo, folder / "two.png", 6)
    add_mtcnn(fresh_server)
    fresh_server.cli("detect", folder, "--out", tmp_path / "faces.csv")
    fresh_server.cli("align", folder, "--by", "ffhq", "--out", tmp_path / "found")
    found = np.asarray(Image.open(tmp_path / "found/two.png"))
    (faces,) = detect(fresh_server, [folder / "two.png"])
    assert len(faces) == 2
    assert_same(found, ffhq.align(photo, faces[0, 5:].reshape(5, 2), 1024)[0])
    seen = embed(fresh_server, [folder / "two.png"], "pixels", align="ALIGNMENT_FFHQ")[""]
    expected = ffhq.align(photo, faces[0, 5:].reshape(5, 2), 160)[0]
    assert_same(seen.reshape(3, 160, 160).transpose(1, 2, 0), expected)

    stored = "--landmarks", tmp_path / "faces.csv"
    for by in ("ffhq", "box", "landmarks"):
        command = "align", folder, "--by", by, "--face-size", 48, "--out"
        fresh_server.cli(*command, tmp_path / f"{by}1")
        server.cli(*command, tmp_path / f"{by}2", *stored)
        first, second = (Image.open(tmp_path / f"{by}{i}/two.png") for i in (1, 2))
        np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("header", "ids", "names"),
    [
        ("image", ["007.png", "010.png"], [f"{a}{i}" for i in range(68) for a in "xy"]),
        ("ID", [7, 10], [f"{a}_{i}" for i in range(1, 69) for a in "XY"]),
    ],
)
def test_dlibs_points_stand_for_the_five(server, photos, tmp_path, header, ids, names):
    rng, faces = np.random.default_rng(2), [placed(70, 60, 25, 10), placed(90, 80, 31, -5)]
    with (tmp_path / "points.csv").open("w") as file:
        rows = [[id, *ffhq.dlib_points(face, rng).ravel()] for id, face in zip(ids, faces)]  # noqa: B905
        csv.writer(file).writerows([[header, *names], *rows])
    points = {"digest": server.import_path("table", tmp_path / "points.csv").digest}
    result = run(server, photos, points)
    expected = [ffhq.align(Image.open(p), f, 32)[0] for p, f in zip(photos, faces, strict=True)]
    assert_same(pixels(server, result), expected)
    assert "68 points" in result.methods and "MTCNN" not in result.methods


def test_chosen_row_is_taken_and_images_without_one_can_be_skipped(server, photos):
    faces = [placed(50, 50, 30), placed(90, 90, 20), np.full((5, 2), np.nan)]
    rows = table(["007", "007", "010"], faces, chosen=[0, 1, np.nan])
    result = run(server, photos, rows, no_face="NO_FACE_SKIP")
    assert_same(pixels(server, result), [ffhq.align(Image.open(photos[0]), faces[1], 32)[0]])
    assert result.notes == ['The landmarks have no face for "010.png". Such images were left out.']


GOOD = placed(70, 60, 25)
WIDER = [f"{axis}{i}" for i in range(98) for axis in "xy"]


@pytest.mark.parametrize(
    ("landmarks", "fields", "words"),
    [
        (table(["007"], [GOOD]), {}, 'no face for "010.png"'),
        (table(["a", "b"], [GOOD] * 2), {}, "names none of the images"),
        (table(["007", "010", "010"], [GOOD] * 3), {}, 'several faces for "010"'),
        (table(["007", "010"], [GOOD, GOOD * 4]), {}, "010.png: Its landmarks lie outside"),
        (table(["007", "010"], [GOOD, GOOD / 170]), {}, "Give the landmarks in pixels"),
        (table(["007", "010"], [GOOD, GOOD[[1, 0, 2, 4, 3]]]), {}, "010.png: .* a mirror image"),
        (table(["007", "010"], [GOOD, GOOD * [1, np.nan]]), {}, '"left_eye_y" has nothing'),
        (table(["007"], [GOOD[:4]], FIVE[:8]), {}, 'no column "right_mouth_x"'),
        (table(["007"], np.ones(196), WIDER), {}, "more than dlib's 68"),
        (table(["007", "010"], [GOOD] * 2), {"align": "ALIGNMENT_BOX"}, "gives no boxes"),
        (table(["007", "010"], [GOOD] * 2), {"margin": 4}, "takes no margin"),
        (table(["007", "010"], [GOOD] * 2), {"min_face_size": 9}, "no effect with landmarks"),
    ],
)
def test_bad_landmarks_are_refused(server, photos, landmarks, fields, words):
    with pytest.raises(JobError, match=words):
        run(server, photos, landmarks, **fields)


def test_shards_cut_out_the_same_faces(server, photos, tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(40)]
    for index, path in enumerate(paths):
        path.write_bytes(photos[index % 2].read_bytes())
    rows = table([path.stem for path in paths[1:]], [placed(40 + i, 70, 30) for i in range(39)])
    fields = {"face_size": 96, "no_face": "NO_FACE_WHOLE_IMAGE"}
    with Server(tmp_path / "home", "--shard-time=0.01", LIKENESS_THREADS=3) as sharding:
        assert digests(run(sharding, paths, rows, **fields)) == digests(
            run(server, paths, rows, **fields)
        )
