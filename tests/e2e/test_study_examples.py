"""The examples, on real pretrained networks."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import io, stats
from scipy.spatial.distance import pdist, squareform

from tests.support.examples import rows_by, run_example
from tests.support.report import Report, read_csv
from tests.support.server import ROOT


def rho_a(x, y):
    x, y, n = stats.rankdata(x), stats.rankdata(y), len(x)
    return 12 * (x - x.mean()) @ (y - y.mean()) / (n**3 - n)


def test_demo_ends_with_a_report_on_simulated_participants(tmp_path):
    report = run_example("demo", tmp_path)
    assert "simulated participants" in report.text.strip().splitlines()[0]
    scores = read_csv(report.folder / "tables/evaluate-participants.csv")
    assert all(row["participant"].startswith("simulated-") for row in scores)
    # The simulation weighs a drawing's kind most, which pretrained networks see.
    models = {row["model"]: row for row in read_csv(report.folder / "tables/evaluate.csv")}
    assert all(float(models[name]["p_corrected"]) < 0.01 for name in ("DINOv2", "ResNet-50"))


def test_objects92_matches_its_files_scipy_and_rsatoolbox(server, shared_data, tmp_path):
    data = shared_data / "mur92"
    for name in ("images", "categories.csv", "92_behavRDMs.mat"):
        (tmp_path / name).symlink_to(data / name)
    study = shutil.copy(ROOT / "examples/objects92/study.yaml", tmp_path)
    server.cli("run", study, "--check")
    server.cli("run", study, "--out", tmp_path / "report")
    Report(tmp_path / "report").check_tables_equal_their_files()
    rows = {row["model"]: row for row in read_csv(tmp_path / "report/tables/evaluate.csv")}
    assert set(rows) == {"DINOv2", "ResNet-50", "ViT", "Pixels", "Category"}

    structs = io.loadmat(data / "92_behavRDMs.mat", simplify_cells=True)["rdms_behav_92"]
    people = [squareform(each["RDM"], checks=False) for each in structs]
    pixels = [np.ravel(Image.open(each)) for each in sorted((data / "images").iterdir())]
    names = [row["category"] for row in read_csv(data / "categories.csv")]
    categories = np.unique(names, return_inverse=True)[1][:, None]
    models = {"Pixels": pdist(pixels, "correlation"), "Category": pdist(categories, "hamming")}
    for name, rdm in models.items():
        expected = np.mean([rho_a(each, rdm) for each in people])
        assert float(rows[name]["mean"]) == pytest.approx(expected, abs=1e-6)
    ceiling = json.loads((data / "expected.json").read_text())["measures"]["rho-a"]["ceiling"]
    for end in ("lower", "upper"):
        assert float(rows["ViT"][f"ceiling_{end}"]) == pytest.approx(ceiling[end], abs=1e-6)


def test_each_layer_becomes_a_model_from_one_pass(server, tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "images").mkdir()
    for number, image in enumerate(rng.integers(0, 256, (5, 8, 8, 3), dtype=np.uint8)):
        Image.fromarray(image).save(tmp_path / f"images/{number}.png")
    (tmp_path / "study.yaml").write_text("""
        stimuli: images
        models:
          Two: {model: dinov2-small, layer: [block1, block2]}
          All: {model: dinov2-small, layer: all}
        compare: {measure: pearson, permutations: 0}
    """)
    server.cli("run", tmp_path / "study.yaml", "--out", tmp_path / "report")
    steps = json.loads((tmp_path / "report/provenance.json").read_text())["steps"]
    two, every = [step["outputs"] for step in steps if step["method"].endswith("Embed")]
    assert len(two) == 2 and len(every) >= 12
    rows = read_csv(tmp_path / "report/tables/compare.csv")
    alike = {row["b"]: float(row["value"]) for row in rows if row["a"] == "Two block1"}
    assert set(alike) == {"Two block2", *(f"All {output['name']}" for output in every)}
    assert [name for name, r in alike.items() if r > 1 - 1e-9] == ["All block1"]


def test_five_experiments_recover_the_recipe_of_their_simulated_raters(tmp_path):
    report = run_example("perception_memory", tmp_path)
    trials = read_csv(tmp_path / "unfamiliar/perception.csv")
    in_time = [row for row in trials if 200 <= int(row["rt"]) <= 30_000]
    dropped = read_csv(report.folder / "tables/2-ratings-of-unfamiliar-faces-exclusions.csv")
    assert sum(int(row["n_trials"]) for row in dropped) == len(trials) - len(in_time) > 0

    # The recipe gives meaning no weight in perception, and looks none in judgements of meaning.
    visual, semantic = {"Visual", "Visual-semantic"}, {"Semantic"}
    for step, used in (
        ("1a-partial-correlations-in-perception", visual),
        ("4-partial-correlations-in-perception", visual),
        ("3-partial-correlations-for-names", semantic),
        ("4-partial-correlations-in-memory", visual | semantic),
    ):
        means = {model: float(row["mean"]) for model, row in rows_by(report, step, "model").items()}
        assert {model for model, mean in means.items() if abs(mean) > 0.05} == used, (step, means)
    learning = read_csv(report.folder / "tables/vgg-16-learns-the-familiar-faces-accuracy.csv")
    assert learning[-1]["set"] == "validation" and float(learning[-1]["accuracy"]) > 0.3
    named = read_csv(report.folder / "tables/which-objects-clip-can-name.csv")
    assert sum(int(row["known"]) for row in named) > 15
    effects = rows_by(report, "1b-anova-of-model-source-and-task", "term")
    assert len(effects) == 7
    assert {row["error_df"] for row in effects.values()} == {"37"}  # 20 and 19 people.
    assert (report.folder / "figures/1a-map-of-memory.svg").read_text().count("image/jpeg") == 20


def test_arrangements_and_recognition_run_from_trials_to_a_report(tmp_path):
    report = run_example("arrangement_recognition", tmp_path)
    assert float(rows_by(report, "evaluate", "model")["Category"]["p_corrected"]) < 0.01
    assert "<polyline" in (report.folder / "figures/evaluate-profile.svg").read_text()
    trials = read_csv(tmp_path / "test_trials.csv")
    rates = rows_by(report, "recognition-memory", "measure")
    for measure, old in (("hit_rate", "1"), ("false_alarm_rate", "0")):
        expected = np.mean([int(row["response"]) >= 4 for row in trials if row["old"] == old])
        assert float(rates[measure]["mean"]) == pytest.approx(expected)
    models = rows_by(report, "evaluate", "model")
    assert all(float(models[name]["mean"]) > 0.1 for name in ("VGG-16", "CLIP", "GPT-Neo"))
    assert "category + DINOv2" in report.text


def test_rocks_go_from_ratings_and_images_to_a_model_comparison(server, shared_data, tmp_path):
    data = shared_data / "rocks30-likert"
    for name in ("images", "stimuli.csv", "ratings_long.csv"):
        (tmp_path / name).symlink_to(data / name)
    (tmp_path / "study.yaml").write_text("""
        stimuli: rocks
        data: people
        models: {DINOv2: dinov2-small, Category: {attribute: category}}
        steps:
          rocks: {import: {content: stimuli, files: images, attributes: stimuli.csv}}
          people:
            ratings:
              trials: ratings_long.csv
              where: excluded=0
              higher_is: similar
              stimuli: rocks
              stimulus_key: rock
    """)
    server.cli("run", tmp_path / "study.yaml", "--out", tmp_path / "report")
    models = rows_by(Report(tmp_path / "report"), "evaluate", "model")

    people = {}
    for row in read_csv(data / "ratings_long.csv"):
        if row["excluded"] == "0":
            a, b = sorted(int(row[rock]) - 1 for rock in ("rock_a", "rock_b"))
            people.setdefault(row["participant"], np.zeros((30, 30)))[a, b] = -int(row["rating"])
    category = pdist(np.arange(30)[:, None] // 10, "hamming")
    expected = np.mean([rho_a(squareform(it, checks=False), category) for it in people.values()])
    assert float(models["Category"]["mean"]) == pytest.approx(expected, abs=1e-9)
    assert models["DINOv2"]["n_participants"] == "71"
    assert float(models["DINOv2"]["p_corrected"]) < 0.001
