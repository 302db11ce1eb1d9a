"""NumPy, pandas and xarray go in with their labels. Expected values are SciPy's, or a file's."""

import likeness
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr, ttest_1samp

SQUARE = ("stimulus_a", "stimulus_b")


def pearson(lk, first, second, **options):
    return lk.compare({"a": first, "b": second}, measure="pearson", **options).table["value"][0]


def pairs_of(square):
    return squareform(np.asarray(square))


def shuffled(frame, rng):
    """With its rows in one order, and its columns in another."""
    return frame.iloc[rng.permutation(len(frame)), rng.permutation(frame.shape[1])]


def stack(draw_rdm, ids, people=("p1", "p2", "p10")):
    coordinates = {"participant": list(people), SQUARE[0]: ids, SQUARE[1]: ids}
    return xr.DataArray([draw_rdm().to_numpy() for _ in people], coordinates)


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x,
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x.astype(">f8"),
        lambda x: x.astype(np.float16),
        lambda x: x.astype(np.uint8),
        lambda x: x.tolist(),
        pd.DataFrame,
        lambda x: pd.DataFrame(x, columns=list("abcdefg")),
        lambda x: pd.DataFrame(x, columns=list("abcdefg")).astype("Float64"),
        xr.DataArray,
        lambda x: xr.DataArray(x.astype(">f4").T, dims=("voxel", "stimulus")),
    ],
)
def test_features_in_any_layout(lk, rng, form):
    values = rng.integers(0, 200, (30, 7)).astype(float)
    rdm = lk.rdm(form(values), distance="euclidean")
    np.testing.assert_allclose(rdm.array, pdist(values), rtol=1e-5)


@pytest.mark.parametrize("shape", [(301, 9001), (2, 1_200_001)])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray])
def test_features_of_several_chunks_come_back_the_same(lk, rng, shape, form):
    values = form(rng.random(shape, np.float32))
    inline = lk.rdm(xr.DataArray(values)).provenance.request["features"]["digest"]
    for back in lk.import_("features", values).array, lk.show(inline).array:
        assert back.dims == ("stimulus", "unit") and back.dtype == np.float32
        np.testing.assert_array_equal(back, values)


@pytest.mark.parametrize("kind", ["frame", "words", "xarray"])
def test_features_join_an_rdm_by_id(lk, rng, ids, draw_rdm, kind):
    features, people = pd.DataFrame(rng.random((12, 4)), ids).add_prefix("v"), draw_rdm()
    given = features.iloc[rng.permutation(12)].rename(index="{}.png".format)
    if kind == "words":
        given = given.rename_axis("image").reset_index().assign(group="some")
    rdm = lk.rdm(xr.DataArray(given) if kind == "xarray" else given)
    expected = pearsonr(pdist(features, "cosine"), pairs_of(people))[0]
    assert pearson(lk, rdm, people) == pytest.approx(expected, abs=1e-12)


def test_a_column_of_runs_is_no_unit(lk, rng):
    frame = pd.DataFrame(rng.random((6, 3)), columns=["v1", "v2", "v3"])
    design = frame.assign(condition=list("abcabc"), run=[1, 1, 1, 2, 2, 2])
    rdm = lk.rdm(design, group_by="condition", distance="euclidean")
    np.testing.assert_allclose(rdm.array, pdist(frame.groupby(design.condition).mean()))


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        xr.DataArray,
        lambda frame: frame.rename_axis("stimulus").reset_index(),
        lambda frame: frame.stack().rename_axis(SQUARE).rename("dissimilarity").reset_index(),
        lambda frame: frame.stack().rename_axis(SQUARE).rename("dissimilarity"),
    ],
)
def test_rdms_in_any_order_join_by_id(lk, rng, draw_rdm, form):
    first, second = draw_rdm(), draw_rdm()
    value = pearson(lk, form(shuffled(first, rng)), shuffled(second, rng))
    assert value == pytest.approx(pearsonr(pairs_of(first), pairs_of(second))[0], abs=1e-12)


def test_numbers_as_ids_are_labels_too(lk, rng, draw_rdm):
    first, second = (pd.DataFrame(draw_rdm().to_numpy(), *[range(1, 13)] * 2) for _ in range(2))
    value = pearson(lk, shuffled(first, rng), second.rename(index=float, columns=str))
    assert value == pytest.approx(pearsonr(pairs_of(first), pairs_of(second))[0], abs=1e-12)


def test_a_bare_matrix_joins_only_once_its_order_is_stated(lk, ids, draw_rdm):
    first, second = draw_rdm(), draw_rdm()
    bare = second.to_numpy()[::-1, ::-1]
    with pytest.raises(likeness.BadInputError, match="stimuli"):
        pearson(lk, first, bare)
    value = pearson(lk, first, bare, stimuli=ids[::-1])
    assert value == pytest.approx(pearsonr(pairs_of(first), pairs_of(second))[0], abs=1e-12)


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.to_numpy(),
        xr.DataArray,
        lambda frame: xr.DataArray(frame).expand_dims(participant=["p1", "p2"]),
        lambda frame: {"p1": frame, "p2": frame},
    ],
)
def test_square_matrices_are_checked_as_files_are(lk, draw_rdm, form):
    lopsided, similarities = draw_rdm(), 3 - draw_rdm()
    lopsided.iloc[0, 1] += 1
    for frame, option in (lopsided, "average_halves"), (similarities, "highest_similarity"):
        with pytest.raises(likeness.BadInputError, match=f"In Python: .*{option}=") as caught:
            lk.layout(form(frame))
        assert caught.value.field == "rdm"
    halves = lk.import_("rdms", form(lopsided), average_halves=True).array
    np.testing.assert_allclose(
        halves.values.reshape(-1, 66)[0], pairs_of((lopsided + lopsided.T) / 2)
    )
    turned = lk.import_("rdms", form(similarities), highest_similarity=3).array
    np.testing.assert_allclose(turned.values.reshape(-1, 66)[0], pairs_of(3 - similarities))


def test_a_name_gives_similarities_away(lk, draw_rdm):
    frame = draw_rdm()
    with pytest.raises(likeness.BadInputError, match="may hold similarities"):
        lk.compare({"similarity": frame.where(frame > 0), "other": frame})


def test_rows_and_columns_of_other_stimuli_are_refused(lk, draw_rdm):
    frame = draw_rdm().rename(columns={"face3": "face30"})
    for form in frame, xr.DataArray(frame):
        with pytest.raises(likeness.BadInputError, match="face3"):
            lk.layout(form)


def test_a_masked_pair_is_missing(lk, rng):
    pairs = np.ma.masked_greater(rng.random(66), 0.8)
    np.testing.assert_array_equal(np.isnan(lk.import_("rdms", pairs).array), pairs.mask)


def test_every_form_of_participants_stores_the_same(lk, rng, ids, draw_rdm):
    people = stack(draw_rdm, ids)
    stored = lk.import_("rdms", people)
    xr.testing.assert_equal(stored.square(), people)
    frames = {
        name: shuffled(people.sel(participant=name).to_pandas(), rng)
        for name in ("p10", "p1", "p2")
    }
    frames["p1"].to_csv("first.csv")
    forms = [
        people.transpose(),
        people.isel(stimulus_a=rng.permutation(12)),
        frames,
        frames | {"p1": "first.csv", "p2": lk.import_("rdms", frames["p2"])},
        stored.array,
        stored.array.isel(pair=rng.permutation(66)),
    ]
    assert {lk.import_("rdms", form).main.digest for form in forms} == {stored.main.digest}


def test_pairs_that_were_taken_out_are_missing(lk, draw_rdm):
    pairs = lk.import_("rdms", draw_rdm()).array
    back = lk.import_("rdms", pairs[3:]).array
    assert np.isnan(back[:3]).all()
    xr.testing.assert_equal(back[3:], pairs[3:])
    with pytest.raises(likeness.BadInputError, match="same pair twice"):
        lk.import_("rdms", pairs[[0, 1, 2, 1]])


def test_attributes_stay_with_their_stimuli(lk, rng, ids, draw_rdm):
    ages = rng.random(12)
    square = xr.DataArray(draw_rdm(), dims=SQUARE).assign_coords(age=(SQUARE[0], ages))
    order = rng.permutation(12)
    back = lk.combine("mean", square[order, order].expand_dims("participant")).square()
    np.testing.assert_array_equal(back.age_a.sel(stimulus_a=ids), ages)
    np.testing.assert_array_equal(lk.import_("rdms", back).square().age_b, ages)


def test_times_go_in_and_come_out_in_seconds(lk, rng):
    times = np.arange(-5, 15) / 100
    maps = xr.DataArray(rng.normal(0, 0.1, (20, 12)), {"time": times, "participant": range(12)})
    maps.loc[0.05:0.1] += 1
    p = lk.cluster_test(maps, chance=0, permutations=500).array
    np.testing.assert_array_equal(p.time, times)
    assert p.sel(time=0.07) < 0.01 < p.sel(time=-0.03)
    with pytest.raises(likeness.BadInputError, match="rise evenly"):
        lk.cluster_test(maps.isel(time=[0, 1, 2, 9]), chance=0)


def test_epochs_in_numpy_and_xarray_decode_alike(lk, rng):
    samples, conditions = rng.normal(size=(24, 4, 5)), np.array(["cat", "dog"] * 12)
    samples[::2, 0, 3] += 20
    coordinates = {"condition": ("trial", conditions), "time": np.arange(5) / 10}
    labelled = xr.DataArray(samples, coordinates, ("trial", "channel", "time"))
    bare = [
        lk.decode(samples, labels=labels, iterations=5).array
        for labels in (conditions, conditions.tolist(), pd.Series(conditions), conditions == "dog")
    ]
    for accuracy in *bare, lk.decode(labelled.transpose(), iterations=5).array:
        np.testing.assert_array_equal(accuracy, bare[0])
    assert bare[0].values.ravel()[3] == 1


def test_trials_in_a_frame_equal_their_file(lk, rng, ids):
    first, second = np.triu_indices(12, 1)
    one = pd.DataFrame({"a": np.array(ids)[first], "b": [f"{ids[i]}.png" for i in second]})
    trials = pd.concat({"007": one, "7b": one}, names=["participant", None])
    trials["rating"] = pd.array(rng.integers(1, 8, len(trials)), "Int64")
    trials.iloc[5, 2] = pd.NA
    trials["a"] = trials["a"].astype("category")
    trials.droplevel(1).to_csv("trials.csv")
    ours = lk.ratings(trials, "dissimilar").array
    xr.testing.assert_equal(ours, lk.ratings("trials.csv", "dissimilar").array)
    assert list(ours.participant) == ["007", "7b"]
    assert (
        ours.sel(participant="7b", stimulus_a="face1", stimulus_b="face2") == trials.rating["7b", 0]
    )


def test_odd_cells_keep_their_values(lk, rng):
    columns = {
        "long": [2**60 + 1, 2],
        "flag": [True, False],
        "lists": [[1], None],
        "x": ["NA", "07"],
    }
    extra = pd.DataFrame(columns)
    rdm = lk.rdm(rng.random((2, 3)), observations=extra)
    sent = lk.show(rdm.provenance.request["observations"]["digest"]).table.fillna("")
    assert sent.to_numpy().tolist() == [
        [str(2**60 + 1), "True", "[1]", "NA"],
        ["2", "False", "", "07"],
    ]


def test_a_column_becomes_a_model(lk, rng, ids):
    ages = pd.Series(rng.random(12), ids, name="age")
    rdm = lk.rdm(stimuli=ages.to_frame().iloc[::-1], attribute="age").square()
    np.testing.assert_allclose(rdm.loc[ids, ids], squareform(pdist(ages.to_frame())))


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (object(), "type object cannot be used"),
        ([[1, 2], [3]], "no array"),
        (np.ones((3, 2), complex), "not read"),
        (xr.DataArray(np.ones((3, 2), complex)), "real numbers"),
        (np.ones((0, 2)), "empty"),
        (xr.DataArray(np.ones((0, 2))), "at least 1"),
        (np.array([[1, np.nan], [1, 2], [2, 1]]), "finite"),
        (pd.DataFrame([[1, np.nan], [1, 2], [2, 1.0]], list("abc"), dtype=float), "finite|NaN"),
        (xr.DataArray(np.eye(3), {"stimulus": list("aab"), "unit": range(3)}), "twice"),
    ],
)
def test_bad_features_are_refused_with_the_cause(lk, features, message):
    with pytest.raises(likeness.BadInputError, match=message):
        lk.rdm(features)


def test_units_that_an_array_states_are_heeded(lk, rng):
    time = xr.DataArray([-100, 0, 100], dims="time", attrs={"units": "ms"})
    epochs = xr.DataArray(rng.random((4, 2, 3)), {"time": time}, ("trial", "channel", "time"))
    np.testing.assert_array_equal(lk.import_("epochs", epochs).array.time, [-0.1, 0, 0.1])
    with pytest.raises(likeness.BadInputError, match="volts or teslas"):
        lk.import_("epochs", epochs.assign_attrs(units="µV"))
    with pytest.raises(likeness.BadInputError, match="sensor"):
        lk.decode(epochs.rename(channel="sensor"), labels=[1, 2, 1, 2])


def test_a_downloaded_result_gives_what_the_result_itself_gives(lk, rng):
    coordinates = {"condition": ("trial", [*"cabd"] * 6), "time": np.arange(-2, 4) / 250}
    dimensions = ("trial", "channel", "time")
    people = [xr.DataArray(rng.normal(size=(24, 3, 6)), coordinates, dimensions) for _ in range(5)]
    model = pd.DataFrame(squareform(rng.random(6)), [*"abcd"], [*"abcd"])
    result = lk.decode(
        dict(zip(["p9", "p10", "p1", "p2", "p3"], people, strict=True)), iterations=2
    )
    for step in (
        lk.neural_rdms,
        lambda rdms: lk.correlate(rdms, model),
        lambda maps: lk.cluster_test(maps, chance=0),
    ):
        array, result = result.array, step(result)
        for given in array, array.transpose():
            xr.testing.assert_allclose(step(given).array, result.array)


def test_each_of_several_matrices_is_one_participants_map(lk, rng):
    maps = rng.normal(0.5, 1, (5, 4, 4))
    expected = ttest_1samp(maps, 0).statistic
    labelled = [xr.DataArray(own, dims=("train", "test")) for own in maps]
    for given in list(maps), dict(enumerate(maps)), [*map(pd.DataFrame, maps)], labelled:
        np.testing.assert_allclose(lk.cluster_test(given, chance=0)["t"].array, expected)


def test_a_recording_in_xarray_is_filtered_as_its_bare_array_is(lk, rng):
    first, second = rng.normal(0, 1e-5, (2, 3, 500))
    labelled = xr.DataArray(first.T, {"time": np.arange(500) / 100}, ("time", "channel"))
    stored = lk.import_("recording", first, rate=100, unit="V")
    expected = lk.preprocess(stored, low_pass=20).array
    for given in labelled, stored.array:
        np.testing.assert_array_equal(lk.preprocess(given, low_pass=20).array, expected)
    both = lk.import_("recording", {"p1": first, "p2": second}, rate=100, files_are="participants")
    with pytest.raises(likeness.BadInputError, match="several runs"):
        lk.preprocess(both.array, low_pass=20)
