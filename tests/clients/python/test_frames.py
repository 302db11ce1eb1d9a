"""What pandas knows of a column or a label is kept. Expected values are SciPy's."""

import likeness
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.spatial.distance import pdist, squareform


def distances(lk, features, **options):
    return lk.rdm(features, distance="euclidean", **options)


def assert_holds(result, ids, pairs):
    square = result.square().loc[..., list(ids), list(ids)]
    np.testing.assert_allclose(square, squareform(pairs), atol=1e-6)


@pytest.fixture
def trials(rng):
    """Numeric labels, under names that say nothing."""
    design = pd.DataFrame({"level": [7, 3, 5] * 4, "onset": np.arange(12) * 2.5})
    return design.join(pd.DataFrame(rng.random((12, 4))).add_prefix("v"))


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x.set_index(["level", "onset"]),
        lambda x: x.set_index("level").drop(columns="onset"),
        lambda x: x.astype({"level": "category", "onset": "category"}),
        lambda x: x.astype({"level": "category"}).set_index("onset"),
        lambda x: x.set_index(["onset", "level"]).assign(word="some").iloc[::-1],
        lambda x: x.drop(columns="onset").assign(run=1).set_index("level"),
    ],
)
def test_an_index_or_a_categorical_is_never_a_unit(lk, trials, form):
    means = trials.drop(columns="onset").groupby("level").mean()
    assert_holds(distances(lk, form(trials), group_by="level"), "357", pdist(means))


def test_labels_that_would_become_units_are_refused(lk, trials):
    with pytest.raises(likeness.BadInputError, match="'onset'.* would be taken for units"):
        lk.rdm(trials.assign(count=1).set_index(["level", "onset"]))


def test_a_level_of_participants_gives_an_rdm_for_each(lk, rng, ids):
    values = rng.random((2, 12, 3))
    frames = {who: pd.DataFrame(own, ids).add_prefix("v") for who, own in enumerate(values, 4)}
    long = pd.concat(frames, names=["subject", "stimulus"]).sample(frac=1, random_state=0)
    square = distances(lk, long).square().loc[["4", "5"], ids, ids]
    np.testing.assert_allclose(square, [squareform(pdist(own)) for own in values])


@pytest.mark.parametrize("dtype", [bool, "boolean", "uint8", "Int64", "float32", object])
@pytest.mark.parametrize("names", [[10, 3, 7, 1, 2], ["NA", "null", "Total", "007", "Mean"]])
def test_binary_features_keep_every_row_and_column(lk, rng, dtype, names):
    values = rng.random((5, 6)) < 0.5
    columns = ["label", "class", "run", "id", "a.png", "index"]
    frame = pd.DataFrame(values.astype(int), pd.Index(names, name="item"), columns).astype(dtype)
    assert_holds(distances(lk, frame), [*map(str, names)], pdist(values))


def test_the_index_gives_the_ids_whatever_the_columns_are_called(lk, ids):
    frame = pd.DataFrame({"name": [*"abc"], "id": [*"xyz"], 1: [1, 5, 2], 2: 0.5}, ids[:3])
    assert_holds(distances(lk, frame), ids[:3], [4, 1, 3])
    assert_holds(lk.rdm(stimuli=frame, attribute=1), ids[:3], [4, 1, 3])
    assert_holds(
        distances(lk, frame[[1]].values, stimuli=pd.Categorical([*"zyx"])), "zyx", [4, 1, 3]
    )


def test_a_numeric_index_gives_the_ids_of_mixed_columns(lk):
    frame = pd.DataFrame(
        {"legs": [4, 2, 0], "kg": [1.5, 2, 9]}, pd.Index([30, 10, 20], name="code")
    )
    assert_holds(distances(lk, frame), ["30", "10", "20"], pdist(frame))


@pytest.mark.parametrize(
    "leave",
    [
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: frame.set_axis(np.arange(len(frame)) * 3 + 1),
        lambda frame: pd.concat([frame[:5], frame[5:].reset_index(drop=True)]),
    ],
)
def test_what_is_left_of_pandas_own_index_is_no_data(lk, rng, ids, draw_rdm, leave):
    values = rng.random((12, 3))
    features = pd.DataFrame(values).add_prefix("v").assign(image=ids)
    assert_holds(distances(lk, leave(features)), ids, pdist(values))

    rdm, (first, second) = draw_rdm(), np.triu_indices(12, 1)
    pairs = {"a": rdm.index[first], "b": rdm.index[second], "distance": squareform(rdm)}
    assert_holds(lk.import_("rdms", leave(pd.DataFrame(pairs))), ids, squareform(rdm))
    with pytest.raises(likeness.BadInputError, match="dropped or moved"):
        lk.import_("rdms", leave(pd.Series(squareform(rdm))))

    items = leave(pd.DataFrame({"id": ids, "age": values[:, 0]}))
    assert_holds(lk.rdm(stimuli=items, attribute="age"), ids, pdist(values[:, :1]))
    assert_holds(distances(lk, values, stimuli=items["id"]), items["id"], pdist(values))


def test_a_square_with_levels_keeps_them(lk, rng, ids, draw_rdm):
    rdm = draw_rdm()
    index = pd.MultiIndex.from_arrays([["x", "y"] * 6, ids], names=["kind", None])
    given = pd.DataFrame(rdm.to_numpy(), index, index).iloc[rng.permutation(12), ::-1]
    stored = lk.import_("rdms", given)
    assert_holds(stored, ids, squareform(rdm))
    assert list(stored.square().kind_a) == ["x", "y"] * 6


@pytest.mark.parametrize(
    "names", [[5, 3, 4, 1, 2], [1, 2, 3, 4, 5], ["NA", "1e3", "b", "Mean", "é"]]
)
@pytest.mark.parametrize("side", ["index", "columns"])
def test_a_square_with_labels_on_one_side(lk, rng, names, side):
    pairs = rng.random(10)
    frame = pd.DataFrame(squareform(pairs), **{side: names})
    assert_holds(lk.import_("rdms", frame), [*map(str, names)], pairs)


@pytest.mark.parametrize(
    "names", [["a", "b", "a"], ["a", None, "b"], [1, "1", 2], ["a.png", "a", "b"]]
)
def test_ids_that_repeat_or_are_missing_are_refused(lk, rng, names):
    square = pd.DataFrame(squareform(rng.random(3)), names, names)
    for attempt in lambda: lk.import_("rdms", square), lambda: lk.rdm(square):
        with pytest.raises(likeness.BadInputError, match="twice|empty|once"):
            attempt()


def test_options_for_text_files_hold_for_a_frame(lk, rng):
    people = pd.DataFrame(rng.random((6, 6)), [*"abcdef"])
    stored = lk.import_("rdms", people, layout="condensed").array
    np.testing.assert_array_equal(stored.sel(participant=[*"abcdef"]), people)
    features = pd.DataFrame({"x": [0.5, 2, 4], "code": [30.5, 10.5, 20.5], "y": 1.0})
    stored = lk.import_("features", features, id_column="code").array
    assert stored.sel(stimulus="10.5").values.tolist() == [2, 1]


def test_keys_that_name_one_participant_twice_are_refused(lk, draw_rdm):
    with pytest.raises(likeness.BadInputError, match="distinct"):
        lk.import_("rdms", {1: draw_rdm(), "1": draw_rdm()})


def test_categories_differ_equally_and_numbers_by_their_distance(lk, ids):
    codes = pd.Series([1, 2, 9] * 4, ids, name="kind")
    apart = pdist(codes.to_frame())
    for given, expected in [
        (codes, apart),
        (codes.astype("category"), apart > 0),
        (codes.astype("category").to_frame(), apart > 0),
        (codes.astype(pd.CategoricalDtype(ordered=True)), apart),
    ]:
        assert_holds(lk.rdm(stimuli=given, attribute="kind"), ids, expected.astype(float))


def test_vectors_in_a_list_or_by_id_are_features(lk, rng, ids):
    values = rng.random((12, 4))
    by_id = dict(zip(ids, values, strict=True))
    series = {k: pd.Series(v).sample(frac=1, random_state=len(k)) for k, v in by_id.items()}
    for given in by_id, series, {k: v.tolist() for k, v in by_id.items()}:
        assert_holds(distances(lk, given), ids, pdist(values))
    for given in list(values), by_id.values(), iter(values), values.astype(object):
        assert_holds(distances(lk, given, stimuli=by_id.keys()), ids, pdist(values))
    with pytest.raises(likeness.BadInputError, match="vector of one length"):
        lk.rdm([values, values])


def test_the_order_of_labelled_rows_changes_no_number(lk, rng, ids, draw_rdm):
    features = pd.DataFrame(rng.random((12, 4)), ids)
    people = lk.import_("rdms", [draw_rdm() for _ in range(4)])
    features.to_csv("x.csv")
    forms = "x.csv", features[::-1], xr.DataArray(features.sample(frac=1, random_state=0))
    rdms = [lk.rdm(form) for form in forms]
    tables = [lk.evaluate(people, {"m": rdm}, permutations=100).table for rdm in rdms]
    maps = [lk.layout(rdm).table for rdm in rdms]
    for each in 1, 2:
        pd.testing.assert_frame_equal(tables[each], tables[0], rtol=1e-9)
        pd.testing.assert_frame_equal(maps[each], maps[0], rtol=1e-6)


def test_maps_with_times_or_numbers_over_their_columns(lk, rng):
    values, times = rng.random((6, 4)), np.array([-0.1, 0, 0.1, 0.2])
    for index in None, [*"abcdef"], pd.Index(range(1, 7), name="subject"):
        maps = lk.import_("maps", pd.DataFrame(values, index, times)).array
        np.testing.assert_array_equal(maps, values)
        np.testing.assert_allclose(maps.time, times)
    filtered = pd.DataFrame(values).iloc[[0, 2, 3, 5]]
    np.testing.assert_array_equal(lk.import_("maps", filtered).array, filtered)


def test_a_long_column_keeps_its_order_and_a_late_gap(lk, rng):
    names = [f"n{number}" for number in rng.permutation(20_000)]
    frame = pd.DataFrame({"name": [*names[:-1], None], "group": [*"ab"] * 10_000})
    rdm = lk.rdm(rng.random((20_000, 2)), observations=frame, group_by="group")
    sent = lk.show(rdm.provenance.request["observations"]["digest"]).table.fillna("")
    assert sent["name"].tolist() == [*names[:-1], ""]


def test_accents_in_cells_are_composed(lk):
    trials = pd.DataFrame({"participant": 1, "a": ["e\u0301", "\u00e9", "b"], "b": [*"bcc"]})
    rdm = lk.ratings(trials.assign(rating=[1, 2, 3]), "dissimilar").square()
    assert sorted(rdm.stimulus_a.values) == ["b", "c", "\u00e9"]


@pytest.mark.parametrize("longest", [3, 42, 43, 300])
@pytest.mark.parametrize("letters", ["ab", "\u65e5", "a\0\x1a\n\u00e9"])
def test_texts_of_any_length_arrive_as_they_were(lk, rng, longest, letters):
    sizes = [longest, *rng.integers(0, longest, 19)]
    texts = ["".join(letters[i] for i in rng.integers(len(letters), size=n)) for n in sizes]
    frame = pd.DataFrame({"plain": texts, "coded": pd.Categorical(texts[::-1])})
    rdm = lk.rdm(rng.random((20, 3)), observations=frame)
    sent = lk.show(rdm.provenance.request["observations"]["digest"]).table.fillna("")
    assert sent.to_dict("list") == {"plain": texts, "coded": texts[::-1]}


def test_what_stack_and_to_pandas_give_is_read_by_label(lk, ids, rng, draw_rdm):
    rdm, order = draw_rdm(), rng.permutation(ids)
    assert_holds(lk.import_("rdms", rdm.loc[order, order].stack()), ids, squareform(rdm))
    people = lk.import_("rdms", {"p1": rdm, "p2": draw_rdm()}).array
    frame = people.to_pandas().sample(frac=1, axis=1, random_state=0)
    for each in frame, frame.T:
        xr.testing.assert_allclose(lk.import_("rdms", each).array, people)


def test_transposed_features_and_categories_get_their_remedy(lk, ids, rng):
    features = pd.DataFrame(rng.random((len(ids), len(ids))), [f"{each}.png" for each in ids])
    for each in features.T, xr.DataArray(features.T):
        with pytest.raises(likeness.BadInputError, match="Transpose it"):
            lk.rdm(each, stimuli=ids)
    with pytest.raises(likeness.BadInputError, match="attribute="):
        lk.rdm(pd.Series(["cat", "dog"] * 6, ids, name="kind"))
    with pytest.raises(likeness.BadInputError, match="studied takes tables"):
        lk.memory(features, studied=list(features.index))


def test_ids_beside_other_labels_never_give_way_to_a_stated_order(lk, ids, rng):
    values, shuffled = rng.random((len(ids), 4)), rng.permutation(ids)
    index = pd.MultiIndex.from_arrays([["cat", "dog"] * 6, shuffled], names=["kind", "image"])
    assert_holds(distances(lk, pd.DataFrame(values, index), stimuli=ids), shuffled, pdist(values))
    array = xr.DataArray(values, {"shown": ("stimulus", shuffled)}, ("stimulus", "unit"))
    assert_holds(distances(lk, array, stimuli=shuffled), shuffled, pdist(values))
    with pytest.raises(likeness.BadInputError, match='"shown" names the stimuli'):
        distances(lk, array, stimuli=ids)
    with pytest.raises(likeness.BadInputError, match='"shown" names the stimuli'):
        lk.import_("features", array, stimuli=ids)
    rdm = distances(lk, array)
    with pytest.raises(likeness.BadInputError, match='"shown" names the stimuli'):
        lk.compare([rdm, rdm], stimuli=ids)


@pytest.mark.parametrize("kind", [list, set, np.array])
def test_a_dict_of_studied_ids_gets_a_remedy_that_works(lk, kind):
    studied = {101: kind(["a", "b"]), 102: kind(["c", "d"])}
    trials = pd.DataFrame({"participant": [101] * 4 + [102] * 4, "image": [*"abcd"] * 2})
    trials["response"] = ["old", "old", "old", "new", "new", "new", "old", "new"]
    with pytest.raises(likeness.BadInputError, match="a dict of participant to ids") as caught:
        lk.memory(trials, studied=studied)
    advised = eval(str(caught.value).split("give ")[1].rstrip("."), {"pd": pd, "studied": studied})
    marked = trials.assign(old=[1, 1, 0, 0, 0, 0, 1, 1])
    pd.testing.assert_frame_equal(lk.memory(trials, studied=advised).table, lk.memory(marked).table)
