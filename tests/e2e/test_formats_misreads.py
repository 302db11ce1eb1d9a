"""Files that invite a wrong reading. Each gives the values that NumPy wrote, or is refused."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

from tests.support.formats import export, import_array, refusal, saved, stimuli
from tests.support.server import JobError

N = 12
RNG = np.random.default_rng(8)
FEATURES = RNG.normal(size=(N, 3))
PEOPLE = RNG.random((7, N * (N - 1) // 2))
SQUARE = squareform(PEOPLE[0])
ORDER = RNG.permutation(N)
IDS = np.array([f"img_{i + 1}" for i in range(N)])
A, B = np.triu_indices(N, 1)
COUNT = np.arange(N)
TRIALS = np.arange(len(A)) + 1


def text(header, *columns):
    """A CSV file of these columns and matrices, with an empty cell for NaN."""
    rows = zip(*(np.reshape(each, (len(each), -1)).tolist() for each in columns), strict=True)
    lines = [",".join(str(cell) for part in row for cell in part) for row in rows]
    return "\n".join([header] * bool(header) + lines).replace("nan", "") + "\n"


def table(header, *columns):
    return {"x.csv": text(header, *columns)}


def joined(*names):
    return ",".join(str(name) for each in names for name in np.atleast_1d(each))


def long(header, *columns):
    return table(f"a,b,{header}", IDS[A], IDS[B], *columns)


def mat(**variables):
    return {"x.mat": saved(savemat, variables)}


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        (",image,p,q,r", [ORDER, IDS[ORDER], FEATURES[ORDER]]),
        (",face,p,q,r", [ORDER, IDS[ORDER], FEATURES[ORDER]]),
        (",stimulus,p,q,r", [2 * COUNT, IDS, FEATURES]),
        (",X,image,p,q,r", [COUNT + 1, COUNT + 1, IDS, FEATURES]),
        ("run,image,p,q,r", [COUNT // 4, IDS, FEATURES]),
        ("image,id,p,q,r", [IDS, COUNT + 1, FEATURES]),
        ("id,p,q,r,label", [IDS, FEATURES, COUNT // 4]),
        ("id,p,q,r,class_id", [IDS, FEATURES, COUNT // 4 * 1.0]),
        ("order,p,q,r,image", [ORDER, FEATURES, IDS]),
        (joined("", [f"{id}.png" for id in IDS]), [range(3), FEATURES.T]),
    ],
)
def test_only_measurements_become_units(server, header, columns):
    got = import_array(server, "features", table(header, *columns))
    assert_array_equal(got.values, FEATURES)
    assert got.labels[0] == IDS.tolist()


def test_whole_features_stay_units(server):
    counts = np.c_[COUNT % 2, COUNT, COUNT // 3]
    for file in table("id,X,Y,Z", IDS, counts), table("p,q,r,image", counts, IDS):
        assert_array_equal(import_array(server, "features", file).values, counts)
    file = table("0,1,2", counts)
    assert "--header yes" in refusal(server, "features", file)
    assert_array_equal(import_array(server, "features", file, header="HEADER_YES").values, counts)


@pytest.mark.parametrize(
    ("content", "header", "values", "expected"),
    [("rdms", joined("", COUNT), SQUARE, PEOPLE[0]), ("features", ",p,q,r", FEATURES, FEATURES)],
)
def test_row_numbers_are_not_given_the_same_numbers_in_another_order(
    server, content, header, values, expected
):
    file, given = table(header, COUNT, values), stimuli([f"{i:02}" for i in ORDER])
    for field in "stimuli", "expected_stimuli":
        assert "--id-column 1" in refusal(server, content, file, **{field: given})
    by_id = import_array(server, content, file, stimuli=given, id_column="1")
    assert_array_equal(by_id.values, expected)
    assert_array_equal(import_array(server, content, file, stimuli=stimuli(IDS)).values, expected)
    exported = export(server, import_array(server, content, file).output, "npy")
    files = {f"x.npy{suffix}": data for suffix, data in exported.items()}
    assert "--ignore-ids" in refusal(server, content, files, expected_stimuli=given)
    stored = {"digest": import_array(server, content, file).output.digest}
    method, field = (
        ("Compare", {"rdms": [stored] * 2})
        if content == "rdms"
        else ("ComputeRdm", {"features": stored})
    )
    with pytest.raises(JobError, match="--id-column 1"):
        server.run(method, stimuli=given, **field)


@pytest.mark.parametrize("order", [COUNT, ORDER])
def test_numbered_ids_join_padded_ones(server, order):
    file = table(joined("", order + 1), order + 1, SQUARE[np.ix_(order, order)])
    got = import_array(server, "rdms", file, stimuli=stimuli([f"{i + 1:02}" for i in ORDER]))
    assert_array_equal(got.values, PEOPLE[0])
    assert got.labels[0][:2] == ["01", "02"]


NO_DIAGONAL = np.where(np.eye(N), np.nan, SQUARE)
SIMILARITIES = {
    **{
        name: long(name, PEOPLE[0])
        for name in ["sim_score", "mean_sim", "mean_rating", "pearson_r", "likeness", "confusions"]
    },
    **{name: mat(**{name: NO_DIAGONAL}) for name in ["simMat", "sim_matrix", "RSM_all", "corrMat"]},
    "vector": mat(simVec=PEOPLE[0]),
    "squareform": mat(similarity=SQUARE),
    "corner": table(joined("similarity", IDS), IDS, NO_DIAGONAL),
    "column": table("relatedness", PEOPLE[0]),
    "file": {"mean_sim.npy": saved(np.save, PEOPLE[0])},
    "file of pairs": {"similarity.csv": long("value", PEOPLE[0])["x.csv"]},
}


@pytest.mark.parametrize("case", SIMILARITIES)
def test_values_named_like_similarities_need_their_direction(server, case):
    file = SIMILARITIES[case]
    assert "--highest-similarity" in refusal(server, "rdms", file)
    assert_array_equal(import_array(server, "rdms", file, dissimilarities=True).values, PEOPLE[0])
    assert_allclose(import_array(server, "rdms", file, highest_similarity=1).values, 1 - PEOPLE[0])


DISSIMILARITIES = {
    **{name: mat(**{name: PEOPLE[0]}) for name in ["dissim", "corr_dist", "simulated", "disSim"]},
    "zero diagonal": {"sim.mat": saved(savemat, {"corrMat": SQUARE})},
    "named column": {"similarity.csv": long("distance", PEOPLE[0])["x.csv"]},
    "response time": long("distance,response_time", PEOPLE[0], TRIALS),
    **{
        name: table(
            f"{name},stimulus_a,stimulus_b,dissimilarity", column, IDS[A], IDS[B], PEOPLE[0]
        )
        for name, column in [("trial", TRIALS), ("block", TRIALS % 3)]
    },
    "float ids": {"x.txt": saved(np.savetxt, np.c_[A + 1, B + 1, PEOPLE[0]])},
    "dashes": {"x.csv": text(joined("", IDS), IDS, np.where(np.eye(N), "-", SQUARE.astype(str)))},
    "index": table(joined("", "stimulus", IDS), COUNT, IDS[ORDER], SQUARE[ORDER]),
    "named pairs": table(
        joined([f"{a}_{b}" for a, b in zip(IDS[::-1][A], IDS[::-1][B], strict=True)]),
        [squareform(SQUARE[::-1, ::-1])],
    ),
}


@pytest.mark.parametrize("case", DISSIMILARITIES)
def test_one_rdm_is_read_as_written(server, case):
    got = import_array(server, "rdms", DISSIMILARITIES[case])
    assert_array_equal(got.values, PEOPLE[0], strict=True)


@pytest.mark.parametrize(
    "header",
    [
        "participant,age,stimulus_a,stimulus_b,dissimilarity",
        "ID,age,left,right,dissimilarity",
        "ppt,age,a,b,dist",
    ],
)
def test_what_describes_a_participant_is_no_dimension(server, header):
    who = np.repeat(range(7), len(A))
    file = table(header, who, who + 20, np.tile(IDS[A], 7), np.tile(IDS[B], 7), PEOPLE.ravel())
    got = import_array(server, "rdms", file)
    assert got.names == ["participant", "pair"]
    assert_array_equal(got.values, PEOPLE)


SHUFFLED = SQUARE[np.ix_(ORDER, ORDER)]
PAIR_NAMES = [f"{a}_{b}" for a, b in zip(IDS[A], IDS[B], strict=True)]
AMBIGUOUS = {
    "numbered pairs": (table("i,j," + joined(IDS[:7]), A + 1, B + 1, PEOPLE.T), "--pair-columns"),
    "in npy": ({"x.npy": saved(np.save, np.c_[A, B, PEOPLE.T])}, "number the stimuli"),
    "trial numbers": (table("trial,p,q,r,s", TRIALS, PEOPLE[:4].T), "--id-column 1"),
    "shuffled index": (table(",p,q,r,s", TRIALS[::-1], PEOPLE[:4].T), "not in the order"),
    "two values": (long("rating,clip_distance", PEOPLE[:2].T), "--value-column"),
    "two nameless values": (table("", A + 1, B + 1, TRIALS % 9 + 1, TRIALS + 300), "column"),
    "pairs out of order": (table(joined(sorted(PAIR_NAMES)), PEOPLE), "not in the order"),
    "mistyped pair": (table(joined("x_y", PAIR_NAMES[1:]), PEOPLE), "not in the order"),
    "labels": (mat(rdm=SHUFFLED, labels=ORDER + 1), "--id-variable labels"),
    "order": ({"x.npz": saved(np.savez, rdm=SHUFFLED, order=ORDER)}, "--id-variable order"),
    "piled squares": (table("", np.tile(SQUARE[:10, :10], (3, 1))), "a file each"),
    "square stack": (table("", PEOPLE[:6, :6]), "--layout condensed"),
    "empty pairs": (table("", np.where(TRIALS > 55, np.nan, PEOPLE).T), "Write NaN"),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_rdms_that_read_two_ways_are_refused_with_the_remedy(server, case):
    file, words = AMBIGUOUS[case]
    assert words in refusal(server, "rdms", file)


def test_the_remedies_give_the_right_values(server):
    def read(case, **options):
        return import_array(server, "rdms", AMBIGUOUS[case][0], **options).values

    assert_array_equal(read("trial numbers", id_column="1"), PEOPLE[:4])
    assert_array_equal(read("two values", value_column="clip_distance"), PEOPLE[1])
    assert_array_equal(read("labels", id_variable="labels"), PEOPLE[0])
    assert_array_equal(read("order", ignore_ids=True), squareform(SHUFFLED))


@pytest.mark.parametrize("missing", [0, 7, -1])
def test_empty_rows_and_columns_are_missing_pairs(server, missing):
    people, square = PEOPLE.copy(), SQUARE.copy()
    people[:, missing] = square[missing] = square[:, missing] = np.nan
    for file in table("", people), table("", people.T), table(joined(IDS[:7]), people.T):
        assert_array_equal(import_array(server, "rdms", file).values, people)
    file = table("", square)
    if missing == 7:
        got = import_array(server, "rdms", file)
    else:  # At the edge, they may be a spreadsheet's padding.
        assert "Write NaN" in refusal(server, "rdms", file)
        got = import_array(server, "rdms", file, stimuli=stimuli(IDS))
    assert_array_equal(got.values, square[A, B])


def test_exported_stack_without_ids_reads_back_without_ids(server):
    source = server.put_array(PEOPLE, ["participant", "pair"], {})
    got = import_array(server, "rdms", {"x.csv": export(server, source, "csv")[""]})
    assert got.labels[1] == []
    assert_array_equal(got.values, PEOPLE)


def test_fewer_stimuli_do_not_turn_a_square_into_lists_of_pairs(server):
    file = {"x.npy": saved(np.save, SQUARE[:10, :10])}
    assert import_array(server, "rdms", file, expected_stimuli=stimuli(IDS[:5])).names == ["pair"]


def test_stimuli_of_a_command_or_study_settle_its_files(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ids.txt").write_text("\n".join(IDS[:8]))
    pairs = pdist(FEATURES[:8], "cosine")
    np.save("people.npy", pairs * np.arange(1, 46)[:, None])  # Or 28 people and 10 stimuli.
    np.save("features.npy", FEATURES[:8].T)
    server.cli("rdm", "features.npy", "--stimuli", "ids.txt", "--out", "model.npy")
    assert_allclose(np.load("model.npy"), squareform(pairs), atol=1e-12)
    words = "evaluate --data people.npy --model model.npy --stimuli ids.txt --resamples 10 --json"
    row = json.loads(server.cli(*words.split()).stdout)["outputs"][0]["rows"][0]
    assert (row["n_participants"], row["mean"]) == (45, pytest.approx(1, abs=0.01))
    (tmp_path / "study.yaml").write_text(
        "stimuli: ids.txt\ndata: people.npy\nmodels: {Mine: {features: features.npy}}\n"
        "evaluate: {resamples: 10, permutations: 10}\n"
    )
    server.cli("run", "study.yaml", "--out", "report")
    report = next((tmp_path / "report").glob("*.html")).read_text()
    assert "45 participants" in report and "taken to be in the order of" in report
