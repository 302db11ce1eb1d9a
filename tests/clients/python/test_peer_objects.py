"""MNE's and rsatoolbox's objects give what the files that they save give."""

import likeness
import mne
import numpy as np
import pandas as pd
import pytest
import rsatoolbox
import xarray as xr
from scipy.spatial.distance import pdist, squareform

mne.set_log_level("error")


@pytest.fixture
def raw(rng):
    info = mne.create_info(["Cz", "Pz", "Oz", "eye"], 100, ["eeg", "eeg", "eeg", "eog"])
    info["bads"] = ["Pz"]
    raw = mne.io.RawArray(rng.normal(0, 1e-5, (4, 3000)), info, first_samp=70)
    return raw.set_annotations(mne.Annotations(np.arange(1, 25), 0, ["face/old", "house"] * 12))


@pytest.fixture
def epochs(raw):
    events, codes = mne.events_from_annotations(raw)
    metadata = pd.DataFrame({"run": [1] * 12 + [2] * 12, "condition": "x", "time": np.arange(24.0)})
    return mne.Epochs(raw, events, codes, -0.05, 0.1, metadata=metadata).drop([3])


def test_epochs_equal_their_fif_file(lk, epochs):
    ours = lk.import_("epochs", {"p1": epochs}).array
    epochs.save("p1-epo.fif", fmt="double")
    xr.testing.assert_allclose(ours, lk.import_("epochs", "p1-epo.fif").array, rtol=1e-12, atol=0)
    np.testing.assert_array_equal(ours, epochs.get_data())
    np.testing.assert_allclose(ours.time, epochs.times)
    assert list(ours.condition[:2]) == ["face/old", "house"]


def test_epochs_decode_as_their_file_does_without_bad_channels(lk, epochs):
    epochs.save("x-epo.fif", fmt="double")
    ours, theirs = (lk.decode({"p1": each}, iterations=3) for each in (epochs, "x-epo.fif"))
    xr.testing.assert_equal(ours.array, theirs.array)
    assert "p1: Pz" in " ".join(ours.notes)
    assert list(lk.decode([epochs, epochs], iterations=1).array.participant) == ["1", "2"]


def test_raw_is_cut_as_mne_cuts_it(lk, raw):
    ours = lk.preprocess({"p1": raw}, tmin=-0.05, tmax=0.1).array
    theirs = mne.Epochs(raw, tmin=-0.05, tmax=0.1, baseline=None).get_data()
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    assert set(ours.participant.values) == {"p1"}


def test_rdms_equal_their_hdf5_file(lk, rng, ids):
    rdms = rsatoolbox.rdm.RDMs(
        rng.random((4, 66)),
        "euclidean",
        descriptors={"noise": np.eye(2)},
        rdm_descriptors={"subj": ["b", "b", "a", "a"], "session": [1, 2, 1, 2]},
        pattern_descriptors={"conds": ids[::-1], "animate": np.arange(12) % 2},
    )
    rdms.save("x.h5")
    ours = lk.import_("rdms", rdms)
    assert ours.main.digest == lk.import_("rdms", "x.h5").main.digest
    one = ours.square().sel(participant="a", session="2").loc[ids[::-1], ids[::-1]]
    np.testing.assert_array_equal(one, squareform(rdms.dissimilarities[3]))


def test_rdms_with_accents_and_no_measure_are_scored_as_rsatoolbox_scores_them(lk, rng):
    names = np.array(["été", "crème", "a", "b", "c", "d"])
    people, model = (
        rsatoolbox.rdm.RDMs(rng.random((count, 15)), pattern_descriptors={"conds": names})
        for count in (3, 1)
    )
    expected = rsatoolbox.rdm.compare(model, people, "rho-a").mean()
    model.reorder(rng.permutation(6))
    fit = lk.evaluate(people, model, bootstrap="none", permutations=0)
    assert fit.table["mean"][0] == pytest.approx(expected, abs=1e-12)


def test_rsatoolboxs_similarities_are_refused(lk, rng):
    with pytest.raises(likeness.BadInputError, match="may hold similarities"):
        lk.layout(rsatoolbox.rdm.RDMs(rng.random((1, 15)), "similarity"))


def test_a_dataset_is_features(lk, rng):
    values = rng.random((4, 6))
    dataset = rsatoolbox.data.Dataset(values, obs_descriptors={"conds": list("dcba")})
    np.testing.assert_allclose(lk.rdm(dataset).array, pdist(values[::-1], "cosine"))


def test_lone_epochs_are_one_participant_and_no_list_of_trials(lk, epochs):
    np.testing.assert_array_equal(lk.import_("epochs", epochs).array, epochs.get_data())
    alone, named = (lk.decode(each, iterations=2).array for each in (epochs, {"1": epochs}))
    xr.testing.assert_equal(alone, named)
    assert set(lk.import_("epochs", epochs, participant="p7").array.participant.values) == {"p7"}


def test_a_selection_of_meg_epochs_equals_its_fif_file(lk, rng):
    kinds = ["mag", "grad", "eeg", "stim", "seeg", "misc", "resp", "csd"]
    info = mne.create_info([f"c{i}" for i in range(8)], 600.614990234375, kinds)
    info["bads"] = ["c1"]
    events = np.c_[np.arange(12) * 50, np.zeros(12, int), [30, 4, 100] * 4]
    codes = {"z/left": 4, "a/left": 100, "a/right": 30}
    metadata = pd.DataFrame({"subject": 3, "rt": rng.random(12), "known": [True, False] * 6})
    samples = rng.normal(0, 1e-12, (12, 8, 21))
    whole = mne.EpochsArray(samples, info, events, -0.01, codes, metadata=metadata)
    chosen = whole["left"][::-1].reorder_channels(info.ch_names[::-1]).decimate(2)
    chosen.save("p1-epo.fif", fmt="double")
    ours, theirs = (lk.import_("epochs", {"p1": it}).array for it in (chosen, "p1-epo.fif"))
    xr.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=0)
    assert list(ours.condition[:2]) == ["a/left", "z/left"]
    assert list(ours.unit[-3:]) == ["V", "T/m", "T"]


def test_mnes_other_objects_are_refused(lk, raw, epochs):
    power = epochs.compute_tfr("morlet", [30, 40], n_cycles=1)
    for call, given in (lk.decode, power), (lk.decode, raw), (lk.rdm, epochs.average()):
        with pytest.raises(likeness.BadInputError, match=f"{type(given).__name__} cannot be used"):
            call(given)


@pytest.mark.parametrize("conditions", [["c", "a", "d", "b", "e"], [30, 10, 40, 20, 5]])
def test_rdms_join_by_their_conditions_after_rsatoolbox_has_moved_them(lk, rng, conditions):
    values = rng.random((5, 6))
    dataset = rsatoolbox.data.Dataset(values, obs_descriptors={"conds": conditions})
    rdms = rsatoolbox.rdm.calc_rdm(dataset, "correlation", descriptor="conds")
    moved = rdms.copy()
    moved.reorder([4, 2, 0, 1, 3])
    expected = pd.DataFrame(
        squareform(pdist(values, "correlation")), *[[*map(str, conditions)]] * 2
    )
    for given in rdms, moved, rdms.subset_pattern("conds", conditions[:4]):
        square = lk.import_("rdms", given).square().to_pandas()
        assert len(square) == given.n_cond
        np.testing.assert_allclose(square, expected.loc[square.index, square.columns], atol=1e-12)


def test_a_model_of_rsatoolbox_is_told_to_give_its_rdms(lk, rng):
    model = rsatoolbox.model.ModelFixed("fixed", rng.random(10))
    with pytest.raises(likeness.BadInputError, match="rdm_obj"):
        lk.import_("rdms", model)
    np.testing.assert_allclose(lk.import_("rdms", model.rdm_obj).array.squeeze(), model.predict())
