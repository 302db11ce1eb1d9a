"""Whole recordings and epochs beside MNE's."""

import warnings

import mne
import numpy as np
import pytest

from tests.support.messages import values_of
from tests.support.preprocessing import (
    Preprocessed,
    assert_close,
    blink_left,
    put_epochs,
    put_recording,
    simulate,
)


@pytest.fixture(autouse=True)
def _quiet():
    with mne.use_log_level("error"), warnings.catch_warnings(action="ignore"):
        yield


@pytest.mark.parametrize("seed", range(40))
def test_any_filter_and_rate_gives_mnes_samples_and_events(server, seed):
    rng = np.random.default_rng(seed)
    rate = rng.choice([125, 250, 256, 500, 600.615, 1000, 1100])
    size = int(10 ** rng.uniform(1.3, 4.5))
    high, low = rng.choice([None, 0.1, 0.5, 1, 2, 9]), rng.choice([None, 10, 30, 45, 61])
    notch, new_rate = [[], [50], [25, 50]][seed % 3], rng.choice([None, 64, 100, 250, 1024])
    samples = 1e-5 * (rng.standard_normal((4, size)).cumsum(1) + 20)
    samples[3] = rng.integers(1, 9, size) * (rng.random(size) < 0.1)
    at, edge = np.sort(rng.integers(0, size, 5)), int(rng.integers(1, size - 1))

    raw = mne.io.RawArray(samples.copy(), mne.create_info(4, rate, ["eeg", "mag", "eog", "stim"]))
    raw.set_annotations(mne.Annotations([edge / rate], [0], ["EDGE boundary"]))
    raw.filter(high, low)
    if notch:
        raw.notch_filter(notch)
    raw, moved = raw.resample(new_rate or rate, events=np.c_[at, 0 * at, 1 + 0 * at])

    events = sorted([(each, "go") for each in at] + [(edge, "EDGE boundary")])
    types = {"E2": "mag", "E3": "eog", "E4": "stim"}
    options = {"high_pass": high, "low_pass": low, "notch": notch, "resample": new_rate}
    ours = Preprocessed(
        server, put_recording(server, samples, rate, events, types=types), **options
    )
    for row, expected in zip(ours.samples, raw.get_data(), strict=True):
        assert_close(row, expected)
    found = values_of(ours.timing.events.columns)
    assert list(np.array(found["sample"])[np.array(found["name"]) == "go"]) == list(moved[:, 0])


def test_epochs_and_rejections_are_mnes(server):
    made = simulate(np.random.default_rng(0), rate=256)
    info = mne.create_info(made.names, made.rate, ["eeg"] * 16 + ["eog"] * 2)
    raw = mne.io.RawArray(made.samples, info)
    raw.info["bads"] = ["E2"]
    raw.set_annotations(mne.Annotations([20, 61.5], [5, 2.25], ["BAD_move", "bad"]))
    raw.filter(0.5, 40).set_eeg_reference()
    events = np.c_[made.onsets, 0 * made.onsets, 1 + 0 * made.onsets]
    limits = {"eeg": 65e-6, "eog": 150e-6}
    epochs = mne.Epochs(raw, events, 1, -0.2, 0.7, (-0.15, 0), reject=limits, preload=True)
    assert 10 < len(epochs) < len(events) - 15

    marks = [(20 * 256, "BAD_move", 5), (int(61.5 * 256), "bad", 2.25)]
    listed = sorted([(at, "face") for at in made.onsets] + marks)
    ours = Preprocessed(
        server,
        put_recording(server, made.samples, made.rate, listed, names=made.names),
        retype=["VEOG,HEOG=eog"],
        bad=["E2"],
        high_pass=0.5,
        low_pass=40,
        reference=["average"],
        tmin=-0.2,
        tmax=0.7,
        baseline="-0.15,0",
        reject=["65uV", "eog=150uV"],
    )
    assert ours.attributes("trial")["sample"] == list(epochs.events[:, 0])
    assert ours.timing.start == epochs.tmin
    assert_close(ours.samples, epochs.get_data())


def test_ica_leaves_the_planted_brain_signal_as_well_as_mnes_fastica(server):
    made = simulate(np.random.default_rng(0), seconds=240, gaussian=0)
    info = mne.create_info(made.names, made.rate, ["eeg"] * 16 + ["eog"] * 2)
    raw = mne.io.RawArray(made.samples, info)
    ica = mne.preprocessing.ICA(random_state=0).fit(raw.copy().filter(1, None))
    ica.exclude = ica.find_bads_eog(raw, measure="correlation", threshold=0.6)[0]
    theirs = ica.apply(raw).get_data()
    ours = Preprocessed(server, made.put(server), ica=True).samples
    errors = [np.std((each - made.brain)[:-2]) / np.std(made.eyes[:-2]) for each in (ours, theirs)]
    assert errors[0] < min(errors[1], 0.1)
    assert blink_left(made, ours, made.brain) < blink_left(made, theirs, made.brain) + 0.01


def test_epochs_are_filtered_and_resampled_as_mnes(server):
    samples = np.random.default_rng(0).normal(3e-5, 1e-5, (3, 2, 301))
    epochs = mne.EpochsArray(samples.copy(), mne.create_info(2, 200, "eeg"), tmin=-0.5)
    given = put_epochs(server, samples, 200, -0.5)
    ours = Preprocessed(server, epochs=[given], high_pass=1, low_pass=20, resample=80)
    assert_close(ours.samples, epochs.filter(1, 20).resample(80).get_data())
