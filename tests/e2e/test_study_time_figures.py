"""Time courses, maps and RDMs over time in a report, read back from their SVG files."""

import itertools
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial.distance import squareform

from tests.support.clusters import cluster_test, put_maps, smooth_maps
from tests.support.report import Report, read_csv
from tests.support.svg import SVG, groups, picture

ODD = "<b>&amp; --> {{ x }}"


def report_of(server, folder, given, step):
    """Runs a study of one step, in which INPUT stands for the array."""
    name = f"maps-{folder.name[-20:]}"
    server.call("CreateItem", name=name, data=given)
    (folder / "study.yaml").write_text(f"steps:\n  test: {step.replace('INPUT', name)}\n")
    server.cli("run", folder / "study.yaml", "--out", folder / "report")
    return Report(folder / "report")


def corners(path):
    """The points of each part of a path."""
    steps = (re.findall(r"-?\d+", part) for part in path.get("d").split("M")[1:])
    return [np.cumsum(np.array(each, float).reshape(-1, 2), axis=0) / 10 for each in steps]


def test_curves_bands_and_bars_stand_where_their_numbers_say(server, tmp_path):
    values = 0.5 + smooth_maps(np.random.default_rng(0), 12, (2, 60), width=0.3) / 50
    values[:, 0, 20:35] += 0.2
    maps = put_maps(server, values, "participant contrast time", contrast=[ODD, "flat"])
    report = report_of(server, tmp_path, maps, "{cluster-test: {maps: INPUT, chance: 0.5}}")
    assert "b" not in report.tags and ODD in report.text
    report.check_tables_equal_their_files(folded_rows=50)
    drawn = groups(tmp_path / "report/figures/test-mean.svg")
    (band,), (curve,) = map(corners, drawn[ODD].iter(f"{SVG}path"))
    mean, sem = values[:, 0].mean(axis=0), values[:, 0].std(axis=0, ddof=1) / np.sqrt(12)
    height = np.poly1d(np.polyfit(mean, curve[:, 1], 1))
    assert height[1] < 0
    assert_allclose(curve[:, 1], height(mean), atol=0.1)
    assert_allclose(band[:, 1], height(np.r_[mean + sem, (mean - sem)[::-1]]), atol=0.1)

    rows = read_csv(tmp_path / "report/tables/test-mean.csv")[:60]
    (bar,) = drawn[ODD].iter(f"{SVG}rect")
    left, width = float(bar.get("x")), float(bar.get("width"))
    covered = (curve[:, 0] > left) & (curve[:, 0] < left + width)
    assert_array_equal(covered, [float(row["p"]) <= 0.05 for row in rows])
    assert float(bar.get("y")) > band[:, 1].max()
    assert drawn["flat"].find(f"{SVG}rect") is None


def test_map_is_red_above_chance_with_training_time_upwards_and_its_clusters_outlined(
    server, tmp_path
):
    values = 0.5 + smooth_maps(np.random.default_rng(1), 12, (20, 30), effect=3) / 50
    values[:, 5, 8] = np.nan  # A hole in the cluster.
    maps = put_maps(server, values)
    step = "{cluster-test: {maps: INPUT, chance: 0.5, tail: both}}"
    assert "Training time (s)" in report_of(server, tmp_path, maps, step).text
    (panel,) = groups(tmp_path / "report/figures/test-mean.svg").values()
    image = panel.find(f"{SVG}image")
    colours = np.asarray(picture(image).resize((30, 20), Image.NEAREST).convert("RGB"), int)[::-1]
    away = values.mean(axis=0) - 0.5
    clear = abs(away) > 0.003
    assert_array_equal((colours[..., 0] > colours[..., 2])[clear], away[clear] > 0)
    assert colours[5, 8].tolist() == [200, 200, 200]

    # A cell is inside if an odd number of upright edges lie to its left.
    x, y, width, height = (float(image.get(name)) for name in ("x", "y", "width", "height"))
    crossings = np.zeros((20, 31), int)
    for outline in corners(panel.findall(f"{SVG}path")[-1]):
        cells = np.rint((outline - (x, y + height)) / (width / 30, -height / 20)).astype(int)
        for (column, first), (_, last) in itertools.pairwise(cells):
            crossings[min(first, last) : max(first, last), column] += 1
    significant = cluster_test(server, maps, chance=0.5, tail="both").p <= 0.05
    assert_array_equal(crossings.cumsum(axis=1)[:, :30] % 2, significant)
    assert significant[5, 7] and significant[5, 9] and np.any(away[significant] < 0)


@pytest.mark.parametrize("times", ["time", "train test"])
def test_panels_beyond_the_limit_are_owned_up_to_and_none_overlap(server, tmp_path, times):
    values = np.random.default_rng(2).normal(size=(5, 75, *[4] * len(times.split())))
    maps = put_maps(server, values, f"participant contrast {times}", start=-0.03)
    report = report_of(server, tmp_path, maps, "{cluster-test: {maps: INPUT}}")
    assert "Only the first 72 of 75 panels are drawn." in report.text
    for name in ("test-mean.svg", "test-mean-narrow.svg"):
        path = tmp_path / "report/figures" / name
        size = np.array(ElementTree.parse(path).getroot().get("viewBox").split()[2:], float)
        points = [np.vstack(corners(g.find(f"{SVG}path"))) for g in groups(path).values()]
        low, high = (np.array([end(each, axis=0) for each in points]) for end in (np.min, np.max))
        assert len(points) == 72 and np.all(low > 0) and np.all(high < size)
        assert np.sum(np.all((low[:, None] <= high) & (high[:, None] >= low), axis=2)) == 72


def test_labels_at_the_ends_of_neighbouring_panels_stay_apart(server, tmp_path):
    values = np.random.default_rng(4).normal(size=(5, 16, 51))
    maps = put_maps(server, values, "participant contrast time", start=-0.5)
    report_of(server, tmp_path, maps, "{cluster-test: {maps: INPUT}}")
    texts = list(ElementTree.parse(tmp_path / "report/figures/test-mean.svg").iter(f"{SVG}text"))
    row = next(text.get("y") for text in texts if text.text == "Time (s)")
    row = max(float(text.get("y")) for text in texts if float(text.get("y")) < float(row))
    labels = [(float(text.get("x")), text.text) for text in texts if float(text.get("y")) == row]
    gaps = [b[0] - a[0] for a, b in itertools.pairwise(labels) if (a[1], b[1]) == ("0.5", "−0.5")]
    # At 7 points, Helvetica's "0.5" is 9.7 wide and its "−0.5" 13.8.
    assert len(gaps) == 3 and min(gaps) > (9.7 + 13.8) / 2 + 2


def test_rdms_over_time_are_drawn_as_participants_means_at_six_times(server, tmp_path):
    rdms = np.random.default_rng(3).random((4, 60, 10))
    given = put_maps(server, rdms, "participant time pair")
    step = "{combine: {operation: rank, rdms: INPUT}}"
    assert "Drawn at 6 of 60 times" in report_of(server, tmp_path, given, step).text
    files = {
        ElementTree.parse(path).find(f"{SVG}title").text: path
        for path in (tmp_path / "report/figures").iterdir()
    }
    assert set(files) == {"−0.1 s", "0.1 s", "0.3 s", "0.5 s", "0.7 s", "0.9 s"}
    image = picture(ElementTree.parse(files["0.3 s"]).find(f"{SVG}image"))
    shades = squareform(np.asarray(image.resize((5, 5), Image.NEAREST)), checks=False)
    mean = rdms[:, 25].argsort().argsort().mean(axis=0)
    assert_allclose(shades, (mean - mean.min()) / np.ptp(mean) * 127, atol=0.501)
