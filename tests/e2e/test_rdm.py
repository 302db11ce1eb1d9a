"""ComputeRdm. Expected values come from SciPy's pdist, or from long double arithmetic."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from tests.support.rdms import run, stimulus_list
from tests.support.server import JobError, Server

DISTANCES = ["cosine", "correlation", "euclidean", "sqeuclidean"]


def compute(server, values, ids=(), **fields):
    dimensions = ["layer", "time", "stimulus", "unit"][-values.ndim :]
    features = server.put_array(values, dimensions, {"stimulus": list(ids)}) | {"label": "net"}
    return run(server, "ComputeRdm", features=features, **fields)


def rdm(server, values, distance, **fields):
    return server.read_array(compute(server, values, distance=distance, **fields).outputs[0])


def from_differences(values, distance):
    rows = values.astype(np.longdouble)
    if distance == "correlation":
        rows = rows - rows.mean(axis=1, keepdims=True)
    if distance in ("cosine", "correlation"):
        rows = rows / np.sqrt(2 * (rows**2).sum(axis=1, keepdims=True))
    squares = np.concatenate([((rows[a + 1 :] - row) ** 2).sum(1) for a, row in enumerate(rows)])
    return (np.sqrt(squares) if distance == "euclidean" else squares).astype(float)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(
    ("shape", "dtype", "tolerance"),
    [((2, 3), "f8", 1e-12), ((53, 700), "f8", 1e-12), ((53, 700), "f4", 1e-12)]
    + [((301, 530), "f4", 2e-6)],
)
def test_distances_match_scipy(server, distance, shape, dtype, tolerance):
    values = np.random.default_rng(1).normal(0.5, size=shape).astype(dtype)
    expected = pdist(values.astype(float), distance)
    np.testing.assert_allclose(rdm(server, values, distance), expected, rtol=tolerance)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(("dtype", "nudge"), [("f8", 1e-8), ("f4", 1e-5)])
def test_near_duplicates_keep_their_accuracy(server, distance, dtype, nudge):
    rng = np.random.default_rng(2)
    values = rng.normal(size=(260, 300))
    values[7] = values[200] + nudge * rng.normal(size=300)
    values[8] = values[201]
    values = values.astype(dtype)
    found = rdm(server, values, distance)
    np.testing.assert_allclose(found, from_differences(values, distance), rtol=2e-6)
    assert (found == 0).sum() == 1


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 1e8), ("f4", 1e4)])
def test_a_large_common_offset_costs_no_accuracy(server, distance, dtype, offset):
    values = (offset + np.random.default_rng(3).normal(size=(260, 100))).astype(dtype)
    expected = from_differences(values, distance)
    np.testing.assert_allclose(rdm(server, values, distance), expected, rtol=5e-6)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(
    ("dtype", "unit"), [("f4", 1e-20), ("f4", 1e20), ("f8", 1e-150), ("f8", 1e150)]
)
def test_the_unit_changes_only_distances_that_carry_it(server, distance, dtype, unit):
    values = np.random.default_rng(4).normal(size=(260, 40))
    expected = pdist(values, distance) * unit ** {"euclidean": 1, "sqeuclidean": 2}.get(distance, 0)
    found = rdm(server, (values * unit).astype(dtype), distance)
    np.testing.assert_allclose(found, expected, rtol=5e-6)


def test_a_distance_beyond_float64_is_refused(server):
    with pytest.raises(JobError, match="too large for float64"):
        rdm(server, np.array([[1e200, 0], [0, 1e200]]), "sqeuclidean")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_binary_features_keep_their_ties(server, dtype):
    values = (np.random.default_rng(5).random((300, 60)) < 0.2).astype(dtype)
    np.testing.assert_array_equal(rdm(server, values, "sqeuclidean"), pdist(values, "sqeuclidean"))
    np.testing.assert_array_equal(rdm(server, values, "cosine") == 1, pdist(values, "cosine") == 1)


def test_features_beyond_the_memory_budget_stream_through_with_the_same_bits(server, tmp_path):
    values = np.random.default_rng(8).standard_normal((260, 40_001), np.float32)
    with Server(tmp_path, LIKENESS_MEMORY_BUDGET=values.nbytes // 4, LIKENESS_THREADS=3) as small:
        streamed = compute(small, values).outputs[0]
    assert streamed.digest == compute(server, values).outputs[0].digest


def test_leading_dimensions_broadcast(server):
    values = np.random.default_rng(6).normal(size=(2, 3, 9, 5))
    expected = [[pdist(matrix, "cosine") for matrix in layer] for layer in values]
    np.testing.assert_allclose(rdm(server, values, "cosine"), expected, rtol=1e-12)


def test_stimuli_come_out_in_natural_order_whatever_their_order_was(server):
    rng = np.random.default_rng(7)
    values, ids = rng.normal(size=(270, 33)).astype("f4"), np.array([f"s{i}" for i in range(270)])
    order = rng.permutation(270)
    straight = compute(server, values, ids).outputs[0]
    assert list(straight.data.array.dimensions[0].labels) == list(ids)
    assert straight.figure.HasField("heat_maps")
    assert compute(server, values[order], ids[order]).outputs[0].digest == straight.digest
    listed = compute(server, values[order], stimuli=stimulus_list(ids[order]))
    assert listed.outputs[0].digest == straight.digest


@pytest.mark.parametrize(
    ("distance", "row", "words"),
    [
        ("euclidean", [1, np.nan, 2], r'"dog" in "net" hold NaN \(unit 2'),
        ("cosine", [1, 2, -np.inf], '"dog" in "net" hold an infinity'),
        ("cosine", [0, 0, 0], '"dog" in "net" are all zero'),
        ("correlation", [0.1, 0.1, 0.1], '"dog" in "net" are all the same'),
    ],
)
def test_an_undefined_distance_names_its_stimulus(server, distance, row, words):
    with pytest.raises(JobError, match=words):
        compute(
            server,
            np.array([row, [1, 2, 4], [3, 1, 2]], float),
            ["dog", "cat", "owl"],
            distance=distance,
        )


def test_attributes_give_differences_or_mismatches(server):
    stimuli = stimulus_list("cabd", age=[30, 10, 15, np.nan], job=["x", "x", "y", ""])
    for attribute, expected in [
        ("age", [5, 20, np.nan, 15, np.nan, np.nan]),
        ("job", [1, 0, np.nan, 1, np.nan, np.nan]),
    ]:
        result = run(server, "ComputeRdm", stimuli=stimuli, attribute=attribute)
        np.testing.assert_array_equal(server.read_array(result.outputs[0]), expected)
        assert 'no value for "d"' in result.notes[0]
    with pytest.raises(JobError, match='Did you mean "job"'):
        run(server, "ComputeRdm", stimuli=stimuli, attribute="jobs")


def test_requests_that_are_not_features_are_refused(server):
    with pytest.raises(JobError, match="either features, or stimuli"):
        run(server, "ComputeRdm")
    for dimensions in (["unit", "stimulus"], ["participant", "pair"]):
        with pytest.raises(JobError, match=r"\[\.\.\., stimulus, unit\]"):
            run(server, "ComputeRdm", features=server.put_array(np.ones((4, 3)), dimensions))
    with pytest.raises(JobError, match="at least 2 stimuli"):
        compute(server, np.ones((1, 3)))


@pytest.mark.parametrize(
    ("name", "told", "far"),
    [("age", False, 2), ("age", True, 1), ("category_id", False, 1), ("class_size", False, 2)],
)
def test_codes_of_categories_give_zero_or_one(server, name, told, far):
    stimuli = {"ids": list("abcd"), "attributes": [{"name": name, "numbers": [1, 3, 1, np.nan]}]}
    given = {"stimuli": {"value": {"stimulus_set": stimuli}}, "attribute": name}
    result = server.run("ComputeRdm", **given, categorical=told)
    assert ("--categorical" in result.notes[-1]) == (far == 2)
    found = server.read_array(result.outputs[0])
    np.testing.assert_array_equal(found, [far, 0, np.nan, far, np.nan, np.nan])


def test_stated_order_is_noted_and_so_is_its_difference_from_a_plain_sort(server):
    features = server.put_array(np.eye(3), ["stimulus", "unit"])
    stimuli = {"value": {"stimulus_set": {"ids": ["a1", "a2", "a10"]}}}
    (note,) = server.run("ComputeRdm", features=features, stimuli=stimuli).notes
    assert '"a2" before "a10"' in note
