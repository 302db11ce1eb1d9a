"""Which row of a table of labels belongs to which trial, and which column holds the conditions."""

import json

import numpy as np
import pytest

from tests.support.eeg_import import npy, table, write_files
from tests.support.eeg_writers import channel, fif, fif_epochs
from tests.support.formats import attributes, import_array, refusal, run_import, saved
from tests.support.server import columns

X = np.random.default_rng(0).normal(size=(6, 2, 3))
Y = ["face", "house", "face", "house", "house", "face"]
SHUFFLED = [3, 0, 5, 1, 2, 4]
RT = [0.41, 0.52, 0.47, 0.66, 0.58, 0.39]


def labelled(server, paths="x", **labels):
    """The trials' attributes, and the notes."""
    files = {f"{path}.npy": npy(X) for path in paths.split()}
    epochs = import_array(server, "epochs", files, labels=table(**labels))
    return attributes(epochs)[0], epochs.notes


def refused(server, paths="x", **labels):
    files = {f"{path}.npy": npy(X) for path in paths.split()}
    return refusal(server, "epochs", files, labels=table(**labels))


@pytest.mark.parametrize("epoch", [SHUFFLED, [f"{place + 1:03}" for place in SHUFFLED]])
def test_a_column_epoch_places_shuffled_rows(server, epoch):
    trials, _ = labelled(server, epoch=epoch, condition=[Y[place] for place in SHUFFLED])
    assert trials["condition"] == Y


@pytest.mark.parametrize(
    "order",
    [
        {"trial": SHUFFLED},
        {"subject": list("aaabbb"), "epoch": [2, 0, 1, 0, 1, 2]},
        {"run": [1, 2, 1, 2, 1, 2], "trial_number": [1, 3, 2, 1, 3, 2]},
        {"trial": [9, 2, 4, 7, 8, 1]},
        {"run": [1, 1, 1, 2, 2, 2], "trial": [1, 5, 3, 2, 4, 9]},
        {"column1": SHUFFLED},
    ],
)
def test_rows_whose_count_is_out_of_order_are_refused(server, order):
    assert "in another order than the rows" in refused(server, condition=Y, **order)


@pytest.mark.parametrize(
    "order",
    [
        {"image_index": SHUFFLED},
        {"column1": RT},
        {"trial": [1, 2, 4, 7, 8, 9]},
        {"run": [1, 1, 1, 2, 2, 2], "trial": [1, 2, 3, 1, 2, 3]},
        {"run": [1, 1, 1, 2, 2, 2], "trial": [2, 4, 7, 1, 3, 8]},
    ],
)
def test_other_numbers_leave_the_rows_in_order(server, order):
    assert labelled(server, **order, stimulus=Y)[0]["condition"] == Y


def fif_file(**options):
    epochs = fif_epochs(X[:4].astype("f4"), [1] * 4, **options)
    return {"x-epo.fif": fif([channel("Fz"), channel("Cz")], epochs)}


def test_a_log_of_all_trials_serves_epochs_of_which_mne_dropped_some(server):
    files = fif_file(selection=[5, 0, 2, 3])
    epochs = import_array(server, "epochs", files, labels=table(event_index=[*range(6)], rt=RT))
    assert attributes(epochs)[0]["rt"] == [RT[5], RT[0], RT[2], RT[3]]
    assert 'in a column "event_index"' in refusal(server, "epochs", files, labels=table(rt=RT))


def test_as_many_rows_that_are_of_other_trials_are_refused(server):
    files = fif_file(metadata=json.dumps([{"trial": trial} for trial in [0, 1, 3, 4]]))
    message = refusal(server, "epochs", files, labels=table(trial=[0, 1, 2, 4], rt=RT[:4]))
    assert '"trial" is 2 in row 3 of the labels, and 3 in epoch 3' in message
    from_one = table(trial=[1, 2, 4, 5], rt=RT[:4])
    assert attributes(import_array(server, "epochs", files, labels=from_one))[0]["rt"] == RT[:4]


@pytest.mark.parametrize("ids", [[10, 2], ["P10", "P02"], ["sub-10", "sub-2"]])
def test_participants_are_matched_by_their_numbers(server, ids):
    trials, _ = labelled(server, "S02 S10", subject=[ids[0]] * 6 + [ids[1]] * 6, y=Y[::-1] + Y)
    assert trials["participant"] == ["S02"] * 6 + ["S10"] * 6
    assert trials["condition"] == Y + Y[::-1]


def test_labels_of_someone_else_are_refused(server):
    assert labelled(server, "eeg_250hz", subject=["s01"] * 6, y=Y)[0]["participant"] == ["s01"] * 6
    for file, who in [("sub-11", "1"), ("s02_clean", "S3"), ("co2a364", "co2a365")]:
        assert "have no rows for" in refused(server, file, subject=[who] * 6, y=Y)
    twins = ["p1"] * 6 + ["c1"] * 6
    assert "have no rows for" in refused(server, "s1 p1", subject=twins, y=Y + Y)
    assert "5 rows of labels for 6 trials" in refused(server, subject=list("aabbb"), y=Y[1:])
    assert "heading such as 0" in refused(server, y=[*Y, Y[0]])


@pytest.mark.parametrize(
    "others",
    [
        {"rt": RT, "task": ["oddball"] * 6},
        {"code": [7, 3, 7, 3, 3, 7]},
        {"event_sample": [10, 20, 30, 40, 50, 60]},
    ],
)
def test_the_one_column_that_can_hold_conditions_is_taken_and_named(server, others):
    trials, notes = labelled(server, **others, picture=Y)
    assert trials["condition"] == Y
    assert 'those in the labels\' column "picture"' in notes


def test_columns_that_group_trials_differently_are_not_chosen_among(server):
    trials, notes = labelled(server, picture=Y, hand=list("lllrrr"))
    assert "condition" not in trials and "--condition-column" in notes


def test_a_table_of_measures_leaves_the_epochs_own_conditions(server):
    files = {"x.npz": saved(np.savez, X=X, y=Y)}
    trials = attributes(import_array(server, "epochs", files, labels=table(rt=RT)))[0]
    assert (trials["condition"], trials["rt"]) == (Y, RT)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Study 2\n\nlabel\n" + "\n".join(Y), Y),
        ("Study 2\nSession of Monday\ny\n1\n2\n2\n1\n", [1, 2, 2, 1]),
        (",".join(Y), Y),
        ("0 1 1 0 1 0\n", [0, 1, 1, 0, 1, 0]),
        ("image\ncat\nlabel\ndog\nfish\n", ["cat", "label", "dog", "fish"]),
    ],
    ids=range(5),
)
def test_bare_labels_may_have_a_title_or_stand_in_one_row(server, text, expected):
    (values,) = columns(run_import(server, "table", {"y.csv": text}).outputs[0]).values()
    assert values == expected


def test_interleaved_participants_decode_as_when_they_are_apart(server, tmp_path):
    rng = np.random.default_rng(1)
    x, who, kind = rng.normal(size=(40, 3, 2)), np.arange(40) % 2, np.arange(40) // 2 % 2
    x[(who == 0) & (kind == 1)] += 9

    def decoded(order, header="subject,label", *flags):
        rows = "".join(f"{who[trial]},{kind[trial]}\n" for trial in order)
        write_files(tmp_path, {"x.npy": npy(x[order]), "y.csv": f"{header}\n{rows}"})
        flags = [*flags, "--average", 1, "--iterations", 4, "--out", "acc.npy"]
        server.cli("decode", "x.npy", "--labels", "y.csv", *flags, cwd=tmp_path)
        return np.load(tmp_path / "acc.npy")

    mixed = decoded(np.arange(40))
    np.testing.assert_array_equal(mixed, decoded(np.argsort(who, kind="stable")))
    assert (mixed[0] == 1).all() and (mixed[1] < 1).all()
    # A column that is decoded names no participants.
    np.testing.assert_array_equal(
        decoded(np.arange(40), "person,rest", "--condition-column", "person"),
        decoded(np.arange(40), "condition,rest"),
    )
