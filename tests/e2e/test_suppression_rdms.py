"""The model RDMs of repetition suppression, from features and from images."""

import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import pdist

from tests.support.operations import attributes_of, call, labels_of, put, put_rows, table_of
from tests.support.rdms import table
from tests.support.report import read_csv
from tests.support.server import JobError, Server
from tests.support.suppression import PRESENTATIONS, activations, condition_rdm, presented, scores

MECHANISMS = ["fatigue", "sharpening", "none"]


def classes_of(rows):
    """Unequal, and not in runs."""
    return [("u", "f", "s", "f")[row % 4] for row in range(len(rows))]


def models(server, rows, **options):
    features = put_rows(server, rows, subfolder=classes_of(rows))
    return call(server, "ComputeSuppressionRdms", features=features, **options)


def assert_matches(rows, found, result, tolerance=1e-9, keep=0.95, all_units=False, **blocks):
    """Checks each setting against a PCA of its own, with the parameters that it states."""
    settings = attributes_of(result, 0)
    for i, mechanism in enumerate(settings.pop("mechanism")):
        given = {name: each[i] for name, each in settings.items() if not np.isnan(each[i])}
        vectors = presented(rows, mechanism, all_units, **given)
        if keep:
            vectors = scores(vectors, keep)
            assert table(result, "components")["n_components"][i] == vectors.shape[1]
        expected = condition_rdm(vectors, classes_of(rows), labels_of(result)["pair"], **blocks)
        np.testing.assert_allclose(found[i], expected, atol=tolerance)


@pytest.mark.parametrize("units", [17, 31, 50, 4001])
def test_defaults_are_the_studys(server, units):
    rows = activations(np.random.default_rng(units), 19, units, levels=4)
    rows *= 1.0 + 7 * (np.arange(units) // 100 % 9 == 4)  # Beside these, most units are quiet.
    found, result = models(server, rows)
    conditions = sorted(f"{each}_{name}" for each in "fsu" for name in PRESENTATIONS)
    assert labels_of(result) == {"setting": MECHANISMS, "pair": conditions}
    for mechanism, pairs in zip(MECHANISMS, found, strict=True):
        expected = condition_rdm(
            scores(presented(rows, mechanism), 0.95), classes_of(rows), conditions
        )
        np.testing.assert_allclose(pairs, expected, atol=1e-9)
    assert_matches(rows, found, result)
    described = attributes_of(result, 1)
    assert described["subfolder"] == list("fffsssuuu")
    assert described["presentation"] == 3 * sorted(PRESENTATIONS)
    assert "n active (positive) units" in result.methods and "scikit-learn" in result.methods


def test_one_pca_of_all_presentations_is_scikit_learns(server, peer):
    rows = activations(np.random.default_rng(0), 13, 211, np.float32, 4)
    found, result = models(server, rows)

    def compute():
        from sklearn.decomposition import PCA

        reduced = (PCA(0.95).fit_transform(presented(rows, each)) for each in MECHANISMS)
        return [
            condition_rdm(each, classes_of(rows), labels_of(result)["pair"]) for each in reduced
        ]

    np.testing.assert_allclose(found, peer(compute), atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"without_pca": True}, {"distance": "cosine"}])
def test_equal_presentations_leave_exact_ties_for_rank_correlations(server, options):
    rows = activations(np.random.default_rng(1), 23, 301)
    found, _ = models(server, rows, delayed_alpha=[0], **options)
    # Without suppression: three pairs of classes, and three classes against their own repeats.
    assert len(set(found[2])) == 6
    # With two distinct versions: four blocks for each pair of classes, and two for each class.
    assert len(set(found[0])) == 3 * 4 + 3 * 2


def test_a_sweep_gives_each_combination_the_bits_that_it_has_alone(server):
    rows = activations(np.random.default_rng(2), 14, 120, np.float32, 2)
    sweep = {
        "alpha": [0, 0.05, 1],
        "beta": [0.3, 1],
        "theta": [0.05, 0.9],
        "delayed_theta": [0, 0.2],
    }
    found, result = models(server, rows, **sweep)
    labels = labels_of(result)["setting"]
    assert len(labels) == 6 + 4 + 1
    assert_matches(rows, found, result)
    alone, _ = models(server, rows, alpha=[1], beta=[0.3], theta=[0.9], delayed_theta=[0.2])
    same = ["fatigue beta=0.3 alpha=1", "sharpening theta=0.9 delayed_theta=0.2", "none"]
    assert (alone == found[[labels.index(each) for each in same]]).all()


def test_other_options(server):
    rows = activations(np.random.default_rng(3), 11, 90, levels=2) - 0.5
    names = ("first", "early", "late")
    options = {"all_units": True, "presentations": ["first,early", "late"], "components": 7}
    found, result = models(server, rows, distance="euclidean", **options)
    assert_matches(rows, found, result, keep=7, all_units=True, distance="euclidean", names=names)
    assert_matches(rows, *models(server, rows, without_pca=True), keep=None)


def test_full_rdms_block_average_to_the_conditions(server):
    rows = activations(np.random.default_rng(4), 12, 80)
    ids = [f"face{number}" for number in range(12)]
    kinds = table_of(id=ids[::-1], kind=classes_of(rows)[::-1])
    request = {"features": put_rows(server, rows, ids=ids), "attributes": kinds, "group_by": "kind"}
    found, result = call(server, "ComputeSuppressionRdms", **request, full=True)
    assert_matches(rows, found, result)
    full = result.outputs[1]
    stacked = [f"{each}_{name}" for name in PRESENTATIONS for each in ids]
    order = [stacked.index(label) for label in full.data.array.dimensions[1].labels]
    expected = pdist(scores(presented(rows, "fatigue"), 0.95)[order], "correlation")
    np.testing.assert_allclose(server.read_array(full)[0], expected, atol=1e-9)
    given = {"rdms": [{"digest": full.digest}], "group_by": "condition"}
    averaged, combined = call(server, "Combine", operation="block-average", **given)
    assert labels_of(combined) == labels_of(result)
    np.testing.assert_allclose(averaged, found, atol=1e-12)


def test_leading_dimensions_follow_the_setting(server):
    values = activations(np.random.default_rng(5), 16, 40).reshape(2, 8, 40)
    classes = {"stimulus": {"subfolder": classes_of(values[0])}}
    given = put(server, values, "x", classes, layer=["p", "q"], stimulus=None, unit=None)
    found, result = call(server, "ComputeSuppressionRdms", features=given)
    assert list(labels_of(result)) == ["setting", "layer", "pair"]
    for layer, rows in enumerate(values):
        assert (found[:, layer] == models(server, rows)[0]).all()


def test_float32_products_at_any_thread_count_and_budget(server, tmp_path):
    rows = activations(np.random.default_rng(6), 257, 9001, np.float32, 8)
    found, _ = models(server, rows, components=40)
    with Server(tmp_path, LIKENESS_THREADS=1, LIKENESS_MEMORY_BUDGET="48MB") as small:
        assert (models(small, rows, components=40)[0] == found).all()
    assert_matches(rows[:, :900], *models(server, rows[:, :900].copy()), tolerance=1e-6)


def test_a_setting_with_one_component_is_missing_with_its_cause(server):
    rng = np.random.default_rng(7)
    rows = rng.uniform(1, 2, 60) + 1e-3 * rng.random((8, 60))
    found, result = models(server, rows)
    assert np.isnan(found[0]).all() and np.isfinite(found[2]).all()
    assert result.notes[0].startswith("fatigue: The PCA kept 1 component")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": [0.5, 1.2]}, "alpha must be from 0 to 1, not 1.2"),
        ({"delayed_theta": [-0.1]}, "delayed_theta must be from 0 to 1"),
        ({"beta": [0.5, 0.5]}, "0.5 twice"),
        ({"theta": [0.5], "mechanisms": ["none"]}, "goes with the mechanism sharpening"),
        ({"mechanisms": ["none", "none"]}, "each once"),
        ({"mechanisms": ["unspecified"]}, 'one of "fatigue"'),
        ({"alpha": np.arange(40) / 40, "beta": np.arange(40) / 40}, "over 1000 settings"),
        ({"presentations": ["a", "b"]}, "3 distinct names"),
        ({"group_by": "sufbolder"}, 'Did you mean "subfolder"'),
        ({"without_pca": True, "pca": 0.9}, "rules out"),
        ({"distance": "crossnobis"}, "distance must be"),
    ],
)
def test_refusals(server, options, message):
    with pytest.raises(JobError, match=message):
        models(server, np.random.default_rng(8).random((6, 9)), **options)


def test_a_silent_layer_and_stimuli_without_classes_are_refused(server):
    with pytest.raises(JobError, match='No stimulus in "x" has an active'):
        models(server, np.zeros((6, 30)))
    with pytest.raises(JobError, match="a subfolder for each class"):
        call(server, "ComputeSuppressionRdms", features=put_rows(server, np.eye(4)))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("layer-suppression-rdms --alpha 1.5", "alpha must be from 0 to 1"),
        ("layer-suppression-rdms --presentations a,b", "3 distinct names"),
        ("layer-suppression-rdms --components 7", "at most 6, the number of rows"),
        ("layer-suppression-rdms", "a subfolder for each class"),
        ("layer-rdms --pca 95", "pca is a share"),
        ("layer-rdms --group-by kind", 'no attribute "kind"'),
    ],
)
def test_options_are_refused_before_the_network_runs(server, tmp_path, command, message):
    """Or else the refusal would be of the layer."""
    for shade in (0, 255):
        Image.new("L", (8, 8), shade).save(tmp_path / f"{shade}.png")
    name, *options = command.split()
    done = server.cli(name, tmp_path, "--model", "pixels", "--layer", "x", *options, status=2)
    assert message in done.stderr


def test_what_is_said_of_the_attributes_names_the_images(server, tmp_path):
    (tmp_path / "faces").mkdir()
    for i, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (4, 8, 8), np.uint8)):
        Image.fromarray(pixels).save(tmp_path / f"faces/face{i}.png")

    def said(rows, status):
        lines = [f"face{i},{'fu'[i % 2]}\n" for i in range(rows)]
        (tmp_path / "kinds.csv").write_text("".join(["id,kind\n", *lines]))
        options = ["--model", "pixels", "--attributes", tmp_path / "kinds.csv", "--group-by=kind"]
        done = server.cli("layer-suppression-rdms", tmp_path / "faces", *options, status=status)
        return done.stdout + done.stderr

    assert '"faces"' in said(5, 0)
    refusal = said(3, 2)
    assert '"faces"' in refusal and "At layer" in refusal


def test_one_step_from_real_images_to_every_layers_rdms(server, shared_data, tmp_path):
    for kind in "fsu":
        (tmp_path / "faces" / kind).mkdir(parents=True)
        for image in sorted((shared_data / "lu-ku/stimuli").glob(f"*_{kind}00[123].bmp")):
            shutil.copy(image, tmp_path / "faces" / kind)
    layers = ["stage1", "stage4"]
    network = [tmp_path / "faces", "--model", "resnet18", "--untrained"]
    both = [*network, "--layer", layers[0], "--layer", layers[1]]
    options = ["--alpha", "0.2,0.5", "--mechanism", "fatigue,none", "--presentations", "n,e,l"]
    server.cli("layer-suppression-rdms", *both, *options, "--out", tmp_path / "x.npy")
    server.cli("layer-rdms", *both, "--pca", 0.9, "--out", tmp_path / "plain.npy")
    found, counts = np.load(tmp_path / "x.npy"), read_csv(tmp_path / "x.components.csv")
    assert found.shape == (3, 2, 9, 9)
    labels = [f"{kind}_{name}" for kind in "fsu" for name in "eln"]
    upper = np.triu_indices(9, 1)
    for i, layer in enumerate(layers):
        server.cli("embed", *network, "--layer", layer, "--out", tmp_path / "features.npy")
        rows = np.load(tmp_path / "features.npy")
        for j, (mechanism, alpha) in enumerate([("fatigue", 0.2), ("fatigue", 0.5), ("none", 0)]):
            reduced = scores(presented(rows, mechanism, alpha=alpha), 0.95)
            expected = condition_rdm(reduced, "fffsssuuu", labels, names="nel")
            np.testing.assert_allclose(found[j, i][upper], expected, atol=1e-9)
            row = counts[3 * i + j]
            assert (row["layer"], int(row["n_components"])) == (layer, reduced.shape[1])
        plain = np.load(tmp_path / "plain.npy")[i][upper]
        np.testing.assert_allclose(plain, pdist(scores(rows, 0.9), "cosine"), atol=1e-9)
