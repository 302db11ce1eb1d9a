"""Decoding beside scikit-learn and MNE."""

import mne
import numpy as np
import pytest
from mne.decoding import GeneralizingEstimator
from sklearn.model_selection import PredefinedSplit, StratifiedShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tests.support.decoding import decode, put_epochs, simulate
from tests.support.messages import output


def libsvm(**options):
    return make_pipeline(StandardScaler(), SVC(kernel="linear", **options))


@pytest.mark.parametrize(("counts", "channels"), [([23, 17], 6), ([20, 20], 70), ([160, 110], 30)])
def test_given_folds_reproduce_libsvms_decision_values(server, counts, channels):
    x, conditions = simulate(np.random.default_rng(0), counts, channels, 4)
    folds = np.arange(len(x)) % 4
    epochs = put_epochs(server, x, conditions, fold=folds)
    result = decode(server, epochs, fold_column="fold", keep_unbalanced=True, decisions=True)
    found = server.read_array(output(result, "decisions"))
    options = {"cv": PredefinedSplit(folds), "method": "decision_function"}
    for time in range(4):
        expected = cross_val_predict(libsvm(tol=1e-7), x[..., time], conditions == "a", **options)
        np.testing.assert_allclose(found[:, time], expected, atol=0.01)


@pytest.mark.parametrize(
    ("score", "scoring"), [("accuracy", "balanced_accuracy"), ("auc", "roc_auc")]
)
def test_given_folds_reproduce_mnes_generalisation(server, score, scoring):
    x, conditions = simulate(np.random.default_rng(1), [31, 23], 40, 7)
    folds = np.arange(len(x)) % 3
    fields = {"keep_unbalanced": True, "cross_temporal": True, "tolerance": 1e-6, "score": score}
    result = decode(server, put_epochs(server, x, conditions, f=folds), fold_column="f", **fields)
    model = GeneralizingEstimator(libsvm(tol=1e-7), scoring=scoring, verbose="error")
    expected = mne.decoding.cross_val_multiscore(
        model, x, (conditions == "a").astype(int), cv=PredefinedSplit(folds)
    )
    np.testing.assert_allclose(server.read_array(output(result))[0], expected.mean(0), atol=1e-12)


def test_real_eeg_agrees_with_scikit_learn_within_monte_carlo_error(server, shared_data, tmp_path):
    files = sorted((shared_data / "eeg-uci-match").glob("*-epo.fif"))
    server.cli("decode", *files, "--iterations", 500, "--out", tmp_path / "acc.npy")
    ours = np.load(tmp_path / "acc.npy")[:, 2, ::2].mean(0)
    theirs = np.empty((len(files), 12, len(ours)))
    for person, file in enumerate(files):
        epochs = mne.read_epochs(file, verbose="error")["S2_match", "S2_nomatch"]
        x, y = epochs.get_data("eeg"), epochs.events[:, 2]
        draws = StratifiedShuffleSplit(12, test_size=6, random_state=person).split(x, y)
        for draw, (train, test) in enumerate(draws):
            for place, at in enumerate(x.transpose(2, 0, 1)[::2]):
                theirs[person, draw, place] = (
                    libsvm().fit(at[train], y[train]).score(at[test], y[test])
                )
    error = np.sqrt(theirs.var(1, ddof=1).mean(0) / theirs[..., 0].size)
    z = (ours - theirs.mean((0, 1))) / error
    assert np.abs(z).max() < 3.5 and np.sqrt(np.mean(z**2)) < 1.5
