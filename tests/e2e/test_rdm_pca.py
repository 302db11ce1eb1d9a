"""The rdm command with PCA, fatigue and sharpening."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from tests.support.operations import call, put, put_rows
from tests.support.rdms import table
from tests.support.server import JobError, Server
from tests.support.suppression import activations, fatigued, scores, sharpened


def rdm(server, rows, **options):
    return call(server, "ComputeRdm", features=put_rows(server, rows), **options)


@pytest.mark.parametrize("shape", [(9, 61), (14, 5)], ids=["wide", "tall"])
def test_count_and_signs_are_scikit_learns(server, peer, shape):
    rows = activations(np.random.default_rng(0), *shape)

    def compute():
        from sklearn.decomposition import PCA

        fit = PCA(0.95).fit(rows)
        pairs = pdist(fit.transform(rows), "correlation")
        return [fit.n_components_, fit.explained_variance_ratio_.sum(), pairs]

    count, share, pairs = peer(compute)
    found, result = rdm(server, rows, pca=0.95, distance="correlation")
    np.testing.assert_allclose(found, pairs, atol=1e-10)
    np.testing.assert_allclose(pdist(scores(rows, 0.95), "correlation"), pairs, atol=1e-10)
    kept = table(result, "components")
    assert kept["n_components"] == [count] and kept["variance_share"] == pytest.approx([share])
    assert f"kept {count} components" in result.methods and not result.notes
    assert "largest absolute loading was made positive" in result.methods


@pytest.mark.parametrize("seed", range(24))
def test_any_shape_matches_a_full_svd(server, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(6, 70), rng.choice([9, 33, 70, 257, 4003])
    rows = activations(rng, *shape, [float, np.float32][seed % 2], [None, 2, 8][seed % 3])
    rows[:, 0] += 1
    alpha, beta, theta = rng.integers(0, 101, 3) / [100, 100, 150]
    everything = bool(rng.integers(2))
    options, altered = [
        ({}, rows),
        ({"fatigue": [alpha, beta]}, fatigued(rows, alpha, beta, everything)),
        ({"sharpen": round(theta, 2)}, sharpened(rows, round(theta, 2), everything)),
    ][seed // 8]
    options["all_units"] = everything and bool(options)
    for distance in ("cosine", "correlation", "euclidean"):
        for keep, field in [(0.93, "pca"), (4, "components"), (None, "pca")]:
            found, _ = rdm(server, rows, distance=distance, **options, **{field: keep})
            expected = pdist(scores(altered, keep) if keep else altered.astype(float), distance)
            np.testing.assert_allclose(found, expected, atol=1e-9)


def test_worked_example_with_ties_and_inactive_units(server):
    """Euclidean distances to a row that cannot change tell each unit's value apart."""
    row = [4.0, 0, 2, -3, 4, 2, 1]
    probes = 100 * np.eye(7)

    def altered(**options):
        pairs, _ = rdm(server, np.vstack([row, probes]), distance="sqeuclidean", **options)
        square = squareform(pairs)
        # |x - c e|² = |x|² - 2 c x_k + c², and unit 1 stays zero.
        return (square[0, 2] - square[0, 1:]) / 200

    # Five units are active, so βn = 2.5, and the factors are 0.5 and 0.7. A probe has βn = 0.5.
    np.testing.assert_allclose(altered(fatigue=[0.5, 0.5]), [2, 0, 2, -3, 2.8, 2, 1], atol=1e-9)
    np.testing.assert_allclose(altered(sharpen=0.5), [4, 0, 2, -3, 4, 0, 0], atol=1e-9)
    np.testing.assert_allclose(
        altered(sharpen=0.5, all_units=True), [4, 0, 2, 0, 4, 2, 0], atol=1e-9
    )


@pytest.mark.parametrize("share", [0.29, 0.57, 0.58])
def test_a_count_that_is_whole_up_to_rounding_is_whole(server, share):
    assert int(share * 100) == round(share * 100) - 1
    rows = np.random.default_rng(1).uniform(1, 2, (4, 100))
    assert np.sum(sharpened(rows, share)[0] == 0) == round(share * 100)
    for options, altered in [
        ({"sharpen": share}, sharpened(rows, share)),
        ({"fatigue": [1, share]}, fatigued(rows, 1, share)),
    ]:
        np.testing.assert_allclose(rdm(server, rows, **options)[0], pdist(altered, "cosine"), 1e-10)


def test_float64_values_that_float32_would_tie_are_ranked_apart(server):
    rows = 1 + 1e-10 * np.random.default_rng(2).random((5, 40))
    np.testing.assert_allclose(
        rdm(server, rows, sharpen=0.5)[0], pdist(sharpened(rows, 0.5), "cosine"), 1e-10
    )


def test_groups_are_averaged_between_suppression_and_pca_in_each_leading_matrix(server):
    values = activations(np.random.default_rng(3), 42, 50).reshape(2, 21, 50)
    groups = {"stimulus": {"who": list("abcdefg" * 3)}}
    given = put(server, values, "x", groups, layer=["p", "q"], stimulus=None, unit=None)
    options = {"group_by": "who", "fatigue": [0.4, 0.8], "pca": 0.9, "distance": "correlation"}
    found, result = call(server, "ComputeRdm", features=given, **options)
    expected = [scores(fatigued(rows, 0.4, 0.8).reshape(3, 7, 50).mean(0), 0.9) for rows in values]
    np.testing.assert_allclose(found, [pdist(each, "correlation") for each in expected], atol=1e-10)
    kept = table(result, "components")
    assert list(kept["layer"]) == ["p", "q"]
    assert list(kept["n_components"]) == [each.shape[1] for each in expected]


@pytest.fixture(scope="module")
def many():
    """Enough rows for products in float32."""
    return activations(np.random.default_rng(4), 259, 1501, np.float32, 16)


def test_float32_products_hold_for_any_unit_and_offset(server, many):
    expected = pdist(scores(many, 0.95), "correlation")
    for rows in (many, many * 2.0**-100, many * 2.0**100, many + 4096):
        found, _ = rdm(server, rows, pca=0.95, distance="correlation")
        np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("rows", [40, 259])
def test_signs_hold_where_most_units_are_too_quiet_to_decide_one(server, rows):
    """Such units are passed over. The loud ones lie in stretches, as a network's channels do."""
    rng = np.random.default_rng(10)
    loudness = np.repeat(rng.lognormal(0, 1.2, 40), 100)
    values = (activations(rng, rows, 4000) * loudness).astype(np.float32)
    found, _ = rdm(server, values, pca=0.99, distance="correlation")
    np.testing.assert_allclose(found, pdist(scores(values, 0.99), "correlation"), atol=2e-5)


def test_an_outlying_first_stimulus_costs_no_precision(server, many):
    rows = many.copy()
    rows[0] *= 6
    found, _ = rdm(server, rows, pca=0.95, distance="correlation")
    np.testing.assert_allclose(found, pdist(scores(rows, 0.95), "correlation"), atol=2e-6)


@pytest.mark.parametrize("units", [400, 66_000])
def test_a_sign_that_float32_cannot_decide_is_decided_in_float64(server, units):
    """Each unit has a mirror image that is 3 parts in 10 million louder or quieter.

    Silent units make the features wide, and change no score.
    """
    rng = np.random.default_rng(11)
    half = rng.normal(size=(256, 200))
    rows = np.hstack([half, -half * (1 + rng.choice([-3e-7, 3e-7], 200))]).astype(np.float32)
    wide = np.pad(rows, ((0, 0), (0, units - 400)))
    found, result = rdm(server, wide, components=30, distance="correlation")
    np.testing.assert_allclose(found, pdist(scores(rows, 30), "correlation"), atol=1e-9)
    assert not result.notes


def test_components_too_faint_for_float32_are_found_in_float64(server, many):
    rng = np.random.default_rng(5)
    rows = (many + 300 * np.outer(rng.normal(size=259), rng.normal(size=1501))).astype(np.float32)
    found, _ = rdm(server, rows, components=200, distance="correlation")
    np.testing.assert_allclose(found, pdist(scores(rows, 200), "correlation"), atol=1e-7)


def test_all_the_variance_keeps_euclidean_distances(server, many):
    found, result = rdm(server, many, pca=1, distance="euclidean")
    np.testing.assert_allclose(found, pdist(many.astype(float)), 1e-10)
    assert table(result, "components")["n_components"] == [258]


def test_threads_and_memory_change_no_bit(server, tmp_path):
    rows = activations(np.random.default_rng(6), 70, 30_011, np.float32, 4)
    requests = [{"pca": 0.95, "distance": "correlation"}, {"distance": "euclidean"}]
    with Server(tmp_path, LIKENESS_THREADS=3, LIKENESS_MEMORY_BUDGET="5MB") as small:
        for options in requests:
            tight, _ = rdm(small, rows, fatigue=[0.5, 0.9], **options)
            assert (tight == rdm(server, rows, fatigue=[0.5, 0.9], **options)[0]).all()
        with pytest.raises(JobError, match="A PCA of 600 rows needs"):
            rdm(small, np.ones((600, 700), np.float32), pca=0.9)
    np.testing.assert_allclose(tight, pdist(fatigued(rows, 0.5, 0.9)), 1e-10)


def test_what_rounding_decides_is_noted(server):
    rows = np.random.default_rng(7).normal(size=(8, 3))
    _, mirrored = rdm(server, np.hstack([rows, -rows]), components=3, distance="correlation")
    assert "Rounding may have decided 3 components" in mirrored.notes[0]
    assert not rdm(server, np.hstack([rows, -rows]), components=3)[1].notes
    assert (
        "Rounding may have decided"
        in rdm(server, np.eye(6), components=3, distance="euclidean")[1].notes[0]
    )
    found, flat = rdm(server, np.tile(rows, 4), components=5, distance="correlation")
    assert "2 of the components had no variance" in flat.notes[0]
    np.testing.assert_allclose(found, pdist(scores(np.tile(rows, 4), 5), "correlation"), atol=1e-10)
    assert "every cosine distance is 0 or 2" in rdm(server, rows, components=1)[1].notes[0]


GOOD = np.random.default_rng(8).uniform(1, 2, (5, 8))


def with_row(values):
    return np.vstack([GOOD, np.broadcast_to(values, 8)])


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (GOOD, {"pca": 95}, "share of the variance.*not 95.*--components"),
        (GOOD, {"pca": 0}, "above 0"),
        (GOOD, {"pca": 0.9, "components": 2}, "not both"),
        (GOOD, {"components": 6}, "at most 5, the number of rows"),
        (GOOD, {"components": 1, "distance": "correlation"}, "no correlation is defined"),
        (GOOD, {"fatigue": [1.5, 0.9]}, "ALPHA must be from 0 to 1, not 1.5"),
        (GOOD, {"fatigue": [0.5, -0.1]}, "BETA must be from 0 to 1, not -0.1"),
        (GOOD, {"fatigue": [np.nan, 0.9]}, "fatigue must be a finite number"),
        (GOOD, {"fatigue": [0.5]}, "two numbers"),
        (GOOD, {"sharpen": 1.01}, "at most 1"),
        (GOOD, {"sharpen": 0.5, "fatigue": [0.5, 0.9]}, "not both"),
        (GOOD, {"sharpen": 1}, "after sharpening, are all zero"),
        (GOOD, {"all_units": True}, "all_units goes with"),
        (GOOD, {"pca": 0.9, "distance": "poisson"}, "go with the cosine"),
        (-GOOD, {"sharpen": 0.5}, 'No stimulus in "x" has an active'),
        (with_row(-1), {"fatigue": [0.5, 0.9], "pca": 0.9}, 'stimulus 6 in "x" have no active'),
        (with_row(np.nan), {"pca": 0.9}, 'stimulus 6 in "x" hold NaN'),
        (with_row(np.inf)[:, :3], {"pca": 0.9}, "hold an infinity"),
        (with_row(np.nan), {"sharpen": 0.1}, "hold NaN"),
        (with_row(GOOD.mean(0)), {"pca": 0.9}, "stimulus 6.*after the PCA, are all zero"),
        (np.full((4, 9), 0.1), {"pca": 0.9}, "no variance"),
        (np.full((9, 4), 0.1), {"components": 2}, "no variance"),
    ],
)
def test_refusals(server, rows, options, message):
    with pytest.raises(JobError, match=message) as refusal:
        rdm(server, rows, **options)
    assert refusal.value.code.name == "INVALID_ARGUMENT"


def test_command_line_gives_a_square_of_cosine_distances(server, tmp_path):
    rows = activations(np.random.default_rng(9), 12, 300, np.float32, 4)
    np.save(tmp_path / "features.npy", rows)
    command = ["rdm", tmp_path / "features.npy", "--pca", 0.95, "--out", tmp_path / "x.npy"]
    for flags, altered in [
        (["--fatigue", "0.5,0.9"], fatigued(rows, 0.5, 0.9)),
        (["--sharpen", 0.5], sharpened(rows, 0.5)),
    ]:
        server.cli(*command, *flags)
        expected = squareform(pdist(scores(altered, 0.95), "cosine"))
        np.testing.assert_allclose(np.load(tmp_path / "x.npy"), expected, atol=1e-10)
    assert "from 0 to 1" in server.cli(*command, "--fatigue", "-0.5,0.9", status=2).stderr
