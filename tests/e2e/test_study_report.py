"""Studies run through the command line, and the reports that they give."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from tests.support.report import Report, read_csv
from tests.support.svg import SVG, picture

STUDY = """\
title: Patches
stimuli: images
data: people.npy
models:
  Pixels: {model: pixels, distance: correlation}
  Size: {attribute: size, stimuli: sizes.csv}
  Opposite: {rdm: "others.npz:opposite"}
evaluate: {measure: spearman, resamples: 200, permutations: 500}
"""


@pytest.fixture
def patches(tmp_path):
    """Writes the inputs of STUDY. Returns the simulated participants' and the models' RDMs."""
    rng = np.random.default_rng(1)
    images = rng.integers(0, 256, (12, 4, 4, 3), dtype=np.uint8)
    (tmp_path / "images").mkdir()
    for number, image in enumerate(images, start=1):
        Image.fromarray(image).save(tmp_path / f"images/patch{number}.png")
    sizes = rng.random(12)
    rows = [f"patch{i + 1},{sizes[i]}\n" for i in rng.permutation(12)]
    (tmp_path / "sizes.csv").write_text("".join(["id,size\n", *rows]))
    pixels = pdist(images.reshape(12, -1), "correlation")
    people = pixels + rng.uniform(0, 0.4, (7, 66))
    np.save(tmp_path / "people.npy", [squareform(each) for each in people])
    opposite = 3 - pixels + rng.uniform(0, 0.4, 66)
    np.savez(tmp_path / "others.npz", opposite=squareform(opposite), flat=1 - np.eye(12))
    return people, {"Pixels": pixels, "Size": pdist(sizes[:, None]), "Opposite": opposite}


def run(server, folder, study, out="report", status=0):
    (folder / "study.yaml").write_text(study)
    return server.cli("run", folder / "study.yaml", "--out", folder / out, status=status)


def computed_steps(server, folder, study, out):
    done = run(server, folder, study, out)
    return re.findall(
        r"nothing was computed|(?<=Computed ).*(?=; reused)",
        " ".join((done.stdout + done.stderr).split()),
    )


def contents(folder):
    return {each.relative_to(folder): each.read_bytes() for each in folder.rglob("*.*")}


def texts(svg_path):
    return [each.text for each in ElementTree.parse(svg_path).iter(SVG + "text")]


def heat_map(svg_path):
    return picture(next(ElementTree.parse(svg_path).iter(SVG + "image")))


def test_numbers_equal_the_csv_files_and_scipy(server, tmp_path, patches):
    people, models = patches
    run(server, tmp_path, STUDY)
    report = Report(tmp_path / "report")
    report.check_tables_equal_their_files()
    rows = read_csv(tmp_path / "report/tables/evaluate.csv")
    assert [row["model"] for row in rows] == ["Pixels", "Size", "Opposite"]
    for row in rows:
        scores = [stats.spearmanr(each, models[row["model"]]).statistic for each in people]
        assert float(row["mean"]) == pytest.approx(np.mean(scores), abs=1e-9)
        assert float(row["sem"]) == pytest.approx(stats.sem(scores), abs=1e-9)
    assert report.paragraphs[0].startswith("Pixels")
    assert re.search(r'people\.npy.*order.*"images"', report.text)


def test_bars_and_points_stand_where_the_axis_says(server, tmp_path, patches):
    run(server, tmp_path, STUDY)
    rows = read_csv(tmp_path / "report/tables/evaluate.csv")
    scores = read_csv(tmp_path / "report/tables/evaluate-participants.csv")
    for name in ("evaluate.svg", "evaluate-narrow.svg"):
        figure = ElementTree.parse(tmp_path / "report/figures" / name).getroot()
        ticks = {each.text: float(each.get("x")) for each in figure.findall(SVG + "text")}
        zero, unit = ticks["0"], 2 * (ticks["0.5"] - ticks["0"])
        groups = {each[0].text.split(":")[0]: each for each in figure.iter(SVG + "g")}

        def span(rectangle):
            left = float(rectangle.get("x"))
            return (np.array([left, left + float(rectangle.get("width"))]) - zero) / unit  # noqa: B023

        ceiling = [float(rows[0][f"ceiling_{end}"]) for end in ("lower", "upper")]
        assert span(groups["Noise ceiling"][1]) == pytest.approx(ceiling, abs=1e-3)
        for row in rows:
            bar = groups[row["model"]]
            ends = sorted([0, float(row["mean"])])
            assert span(bar.find(SVG + "rect")) == pytest.approx(ends, abs=1e-3)
            points = [(float(each.get("cx")) - zero) / unit for each in bar.iter(SVG + "circle")]
            own = [float(each["score"]) for each in scores if each["model"] == row["model"]]
            assert points == pytest.approx(own, abs=1e-3)
            line = bar.findall(SVG + "line")[-3]
            interval = [(float(line.get(end)) - zero) / unit for end in ("x1", "x2")]
            expected = [float(row["ci_lower"]), float(row["ci_upper"])]
            assert interval == pytest.approx(expected, abs=1e-3)
            starred = "*" in [each.text for each in bar.iter(SVG + "text")]
            assert starred == (float(row["p_corrected"]) <= 0.05)


def test_only_what_changed_is_computed_and_the_files_stay_the_same(fresh_server, tmp_path, patches):
    assert computed_steps(fresh_server, tmp_path, STUDY, "first") == []
    assert computed_steps(fresh_server, tmp_path, STUDY, "second") == ["nothing was computed"]
    assert contents(tmp_path / "first") == contents(tmp_path / "second")
    edited = STUDY.replace("correlation", "euclidean")
    assert computed_steps(fresh_server, tmp_path, edited, "third") == [
        '"rdm Pixels" and "evaluate"'
    ]


def test_written_steps_give_the_short_forms_table(server, tmp_path, patches):
    run(server, tmp_path, STUDY, "short")
    steps = """
      steps:
        evaluate:
          evaluate:
            data: people
            stimuli: images
            models:
              Pixels: {rdm: {features: pixels, distance: correlation}}
              Size: sizes
              Opposite: {import: {files: others.npz, variable: opposite}}
            measure: spearman
            resamples: 200
            permutations: 500
        people: {import: {content: rdms, files: people.npy}}
        pixels: {embed: {stimuli: images, model: pixels, name: patch-pixels}}
        sizes: {rdm: {stimuli: sizes.csv, attribute: size}}
    """
    run(server, tmp_path, steps, "long")
    assert contents(tmp_path / "long/tables") == contents(tmp_path / "short/tables")
    assert "48" in server.cli("show", "patch-pixels").stdout


def test_markup_in_labels_stays_text(server, tmp_path, patches):
    labels = ['<script>"&amp;</script>', "{{ title }}", "<!--figures/evaluate.svg-->", "=1+1", "顔"]
    models = {label: {"rdm": "others.npz:opposite"} for label in [*labels, "../up\x01"]}
    title = "</title><img src=x>"
    study = {"title": title, "description": labels[0], "data": "people.npy", "models": models}
    run(server, tmp_path, json.dumps(study))
    report = Report(tmp_path / "report")
    assert not report.tags & {"script", "img", "link"}
    assert title in report.text
    assert sorted(row[0] for row in report.tables[0].rows[1:]) == sorted(models)
    assert set(labels) <= set(texts(tmp_path / "report/figures/evaluate.svg"))
    assert "'=1+1" in [row["model"] for row in read_csv(tmp_path / "report/tables/evaluate.csv")]
    figures = list((tmp_path / "report/figures").iterdir())
    assert len(figures) == 2 + 1 + len(models)
    assert all(texts(each) for each in figures)
    assert all(link[0] == "#" or (tmp_path / "report" / link).is_file() for link in report.links)


def test_undefined_score_is_shown_with_its_cause(server, tmp_path, patches):
    run(server, tmp_path, STUDY.replace("npz:opposite", "npz:flat"))
    last = Report(tmp_path / "report").tables[0].rows[-1]
    assert last[:2] == ["Opposite", "undefined"]
    assert "constant" in last[-1]
    assert "undefined" in texts(tmp_path / "report/figures/evaluate.svg")


def test_heat_map_lightness_follows_dissimilarity_and_missing_pairs_are_grey(server, tmp_path):
    pairs = np.random.default_rng(2).permutation(np.linspace(2, 5, 45))
    pairs[np.argsort(pairs)[20]] = np.nan
    square = squareform(pairs, checks=False)
    np.save(tmp_path / "one.npy", square)
    run(server, tmp_path, "steps: {map: {import: {content: rdms, files: one.npy}}}")
    image = heat_map(tmp_path / "report/figures/map.svg")
    cells = np.array(image.convert("RGB").resize((10, 10), Image.Resampling.NEAREST))
    assert (np.ptp(cells, axis=2) == 0).tolist() == (np.isnan(square) | (square == 0)).tolist()
    # CIE L*, from sRGB's luminance.
    linear = ((cells[square > 0] / 255 + 0.055) / 1.055) ** 2.4
    lightness = 116 * np.cbrt(linear @ [0.2126, 0.7152, 0.0722]) - 16
    assert stats.pearsonr(lightness, square[square > 0]).statistic > 0.999
    assert {"2", "5", "missing"} <= set(texts(tmp_path / "report/figures/map.svg"))


def test_heat_maps_do_not_call_conditions_stimuli(server, tmp_path):
    np.save(tmp_path / "conditions.npy", squareform([1.0, 2, 3]))
    run(server, tmp_path, "steps: {map: {import: {content: rdms, files: conditions.npy}}}")
    key = ElementTree.parse(tmp_path / "report/figures/map.svg").find(SVG + "desc").text
    assert "3 rows and columns" in key
    assert "stimuli" not in key


def test_large_heat_map_is_small_and_shows_block_means(server, tmp_path):
    rng = np.random.default_rng(3)
    square = squareform(pdist(np.cumsum(rng.normal(size=(1854, 3)), axis=0)))
    np.save(tmp_path / "large.npy", square)
    run(server, tmp_path, "steps: {map: {import: {content: rdms, files: large.npy}}}")
    figure = tmp_path / "report/figures/map.svg"
    assert figure.stat().st_size < 400_000
    assert len(texts(figure)) < 50
    padded = np.pad(square + np.diag(np.full(1854, np.nan)), (0, 2), constant_values=np.nan)
    means = np.nanmean(padded.reshape(464, 4, 464, 4), axis=(1, 3))
    shades = 127 * (means - means.min()) / np.ptp(means)
    assert np.abs(np.array(heat_map(figure)) - shades).max() < 0.501


@pytest.mark.parametrize(
    ("typed", "mistyped", "words"),
    [
        ("attribute: size", "attribute: siz", ['line 6, step "rdm Size"', 'mean "size"?']),
        ("model: pixels", "model: pixels, layer: 9", ['line 5, step "embed Pixels"', "no layer"]),
        ("npz:opposite", "npz:oposite", ['line 7, step "import others.npz', 'mean "opposite"?']),
        ("evaluate: {", "steps: {b: {rdm: {features: a.x}}, a: {embed: {stimuli: images, "
         "model: pixels}}}\nevaluate: {", ['line 8: the embed step read here has no output "x"']),
    ],
)  # fmt: skip
def test_failing_step_is_named_with_its_line(server, tmp_path, patches, typed, mistyped, words):
    error = run(server, tmp_path, STUDY.replace(typed, mistyped), status=2).stderr
    assert all(each in error for each in ["study.yaml, line", *words]), error
    assert not (tmp_path / "report/report.html").exists()


def test_missing_input_is_refused_before_any_step(fresh_server, tmp_path, patches):
    error = run(fresh_server, tmp_path, STUDY.replace("people.npy", "peeple"), status=2).stderr
    assert 'line 3: "peeple" is neither a step nor a file' in error
    assert len(fresh_server.call("ListOperations").operations) == 1


def test_steps_that_swap_their_inputs_stay_two_steps(server, tmp_path, patches):
    _, models = patches
    np.save(tmp_path / "size.npy", squareform(models["Size"]))
    people, size = "{import: {files: people.npy}}", "{import: {files: size.npy}}"
    study = f"""
        steps:
          one: {{evaluate: {{data: {people}, models: {{M: {size}}}}}}}
          two: {{evaluate: {{models: {{M: {people}}}, data: {size}}}}}
    """
    run(server, tmp_path, study)
    counts = [len(read_csv(tmp_path / f"report/tables/{step}.csv")) for step in ("one", "two")]
    assert counts == [1, 7]


def test_name_that_a_step_stores_cannot_give_an_earlier_runs_data(server, tmp_path, patches):
    study = """
        steps:
          load: {import: {content: rdms, files: people.npy, name: stale}}
          pairs: {compare: {rdms: [stale]}}
    """
    server.cli("import", "rdms", tmp_path / "people.npy", "--name", "stale")
    assert 'own name, "load"' in " ".join(run(server, tmp_path, study, status=2).stderr.split())


def test_finished_rdm_takes_import_options(server, tmp_path, patches):
    people, models = patches
    np.save(tmp_path / "alike.npy", 1 - squareform(models["Pixels"]))
    model = "{rdm: {import: {files: alike.npy, highest_similarity: 1}}}"
    run(
        server,
        tmp_path,
        f"data: people.npy\nmodels: {{A: {model}}}\nevaluate: {{measure: pearson}}",
    )
    expected = np.mean([stats.pearsonr(each, models["Pixels"])[0] for each in people])
    assert float(read_csv(tmp_path / "report/tables/evaluate.csv")[0]["mean"]) == pytest.approx(
        expected
    )
