"""Layouts and lines in a report, read back from their SVG files."""

import numpy as np
import pytest
from PIL import Image

from tests.support.report import Report, read_csv
from tests.support.svg import SVG, groups, picture

COLOURS = {"red": (255, 0, 0), "lime": (0, 255, 0), "blue": (0, 0, 255), "<b>&": (0, 0, 0)}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for name, colour in COLOURS.items():
        Image.new("RGB", (60, 30), colour).save(tmp_path / f"images/{name}.png")
    return tmp_path


def run(server, folder, steps):
    (folder / "study.yaml").write_text(f"steps:\n{steps}")
    server.cli("run", folder / "study.yaml", "--out", folder / "report")
    return Report(folder / "report")


def test_layout_draws_each_stimulus_as_its_own_image_at_its_own_place(server, folder):
    report = run(
        server,
        folder,
        """
  colours: {rdm: {features: {embed: {stimuli: images, model: pixels}}, distance: euclidean}}
  map: {layout: {rdm: colours, stimuli: images, method: mds}}""",
    )
    assert "b" not in report.tags
    drawn = {
        name: g.find(f"{SVG}image") for name, g in groups(folder / "report/figures/map.svg").items()
    }
    assert drawn.keys() == COLOURS.keys()
    for name, image in drawn.items():
        pixels = np.asarray(picture(image))
        middle = len(pixels) // 2
        np.testing.assert_allclose(pixels[middle, middle], COLOURS[name], atol=4)
        np.testing.assert_allclose(pixels[2, middle], 255, atol=4)  # A wide image is not stretched.
    rows = read_csv(folder / "report/tables/map.csv")
    places = np.array([[float(row["x"]), -float(row["y"])] for row in rows])
    corners = np.array([[float(drawn[row["stimulus"]].get(axis)) for axis in "xy"] for row in rows])
    places, corners = places - places.mean(axis=0), corners - corners.mean(axis=0)
    np.testing.assert_allclose(corners, places * corners.std() / places.std(), atol=0.02)


def test_profile_joins_the_layers_in_their_order_at_heights_that_follow_their_scores(
    server, folder
):
    rng = np.random.default_rng(0)
    layers = rng.random((3, 45))
    np.save(folder / "layers.npy", layers)
    np.save(folder / "people.npy", [0.5, 2, 1] @ layers + rng.random((5, 45)))
    run(server, folder, "  fit: {evaluate: {data: people.npy, models: layers.npy, network: net}}")
    line = groups(folder / "report/figures/fit-profile.svg")["net"].find(f"{SVG}polyline")
    x, y = np.array([point.split(",") for point in line.get("points").split()], float).T
    scores = [float(row["mean"]) for row in read_csv(folder / "report/tables/fit-profile.csv")]
    assert np.all(np.diff(x) > 0) and np.argsort(scores).tolist() == [0, 2, 1]
    assert np.corrcoef(y, scores)[0, 1] == pytest.approx(-1, abs=1e-6)


def test_one_nested_step_may_stand_where_several_inputs_may(server, folder):
    (folder / "trials.txt").write_text("a;b;rating\nx;y;1\nx;z;2\ny;z;3\n")
    trials = "{import: {files: trials.txt, separator: semicolon}}"
    report = run(server, folder, f"  people: {{ratings: {{higher_is: similar, trials: {trials}}}}}")
    assert "3 stimuli" in report.text
