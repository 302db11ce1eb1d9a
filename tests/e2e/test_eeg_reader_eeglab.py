"""EEGLAB. Expected values are the microvolts that were written; latencies count samples from 1."""

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.eeg_writers import eeglab, read_eeg, structs
from tests.support.formats import refusal, saved
from tests.support.server import Server

MICROVOLTS = np.random.default_rng(0).normal(0, 20, (3, 10, 4)).astype("f4")
RECORDED = MICROVOLTS.reshape(3, 40)


@pytest.mark.parametrize("fdt", [None, "x.fdt"])
@pytest.mark.parametrize("hdf5", [False, True])
@pytest.mark.parametrize("nested", [False, True])
def test_every_way_of_saving_agrees(server, fdt, hdf5, nested):
    chanlocs = structs(labels=["Fz", "Œil", "Pulse"], type=["EEG", "eog ", "EKG"])
    event = structs(
        type=[12, "boundary", "é", "lost"],
        latency=[21, 10.5, 3, np.nan],
        duration=[1, 5, np.nan, 0],
        rt=[0.5, np.nan, 2, 3],
        name=["a", "b", "c", "d"],
    )
    got = read_eeg(server, eeglab(RECORDED, fdt, hdf5, nested, chanlocs=chanlocs, event=event))
    assert_allclose(got.values, RECORDED * 1e-6, rtol=2e-7)
    assert (got.rate, got.names, got.types) == (100, ["Fz", "Œil", "Pulse"], ["eeg", "eog", "ecg"])
    assert got.events == [("é", 0.02, 0), ("boundary", 0.095, 0.05), ("12", 0.2, 0.01)]
    assert_array_equal(got.columns["rt"], [2, np.nan, 0.5])
    assert got.columns["event_name"] == ["c", "b", "a"]


def test_erplabs_code_for_a_break_is_a_boundary(server):
    event = structs(type=[12, -99, "-99"], latency=[3, 10.5, 20.5])
    got = read_eeg(server, eeglab(RECORDED, event=event))
    assert [name for name, _, _ in got.events] == ["12", "boundary", "boundary"]


def test_one_channel_of_doubles_without_labels(server):
    microvolts = np.random.default_rng(1).normal(size=(1, 9))
    got = read_eeg(server, eeglab(microvolts, chanlocs=np.empty(0), event=np.empty(0)))
    assert_array_equal(got.values, microvolts * 1e-6)
    assert (got.names, got.events) == (["EEG 000"], [])


@pytest.mark.parametrize("fdt", [None, "x.fdt"])
def test_the_event_at_time_zero_is_the_condition(server, fdt):
    event = structs(
        type=["cue", "face", "press", 7, "cue", "press"],
        latency=[1, 3.2, 8, 13, 21, 29],
        epoch=[1, 1, 1, 2, 3, 3],
        condition=["x", "old", "y", "new", "z", "z"],
        rt=[[], 410, [], 520, [], []],
        bins=[[], [1, 2], [], 3, [], []],
    )
    got = read_eeg(server, eeglab(MICROVOLTS, fdt, xmin=-0.0200001, event=event), "epochs")
    assert_allclose(got.values, np.moveaxis(MICROVOLTS, 2, 0) * 1e-6, rtol=2e-7)
    assert got.start == -0.02
    assert got.columns["condition"] == ["face", "7", "cue/press", "unknown"]
    assert got.columns["events"] == ["cue/face/press", "7", "cue/press", ""]
    assert got.columns["event_condition"] == ["old", "new", "", ""]
    assert got.columns["bins"] == ["1 2", "3", "", ""]
    assert_array_equal(got.columns["rt"], [410, 520, np.nan, np.nan])
    assert "No event is at time 0 in 2 epochs" in got.notes


def test_samples_in_the_file_need_not_fit_in_memory(tmp_path):
    microvolts = np.random.default_rng(2).normal(size=(3, 100_001, 9)).astype("f4")
    files = eeglab(microvolts, event=structs(type=["a"], latency=[1], epoch=[1]))
    with Server(tmp_path, LIKENESS_MEMORY_BUDGET="30MB") as small:
        got = read_eeg(small, files, "epochs")
    assert_allclose(got.values, np.moveaxis(microvolts, 2, 0) * 1e-6, rtol=2e-7)
    assert got.columns["condition"][0] == "a"


def test_a_renamed_data_file_is_found(server):
    got = read_eeg(server, eeglab(RECORDED, "before.fdt"))
    assert_allclose(got.values, RECORDED * 1e-6, rtol=2e-7)
    assert '"before.fdt" is not there, so "x.fdt" was read' in got.notes


def test_refusals_name_the_cause(server):
    pair = eeglab(RECORDED, "x.fdt")
    for files, cause in [
        ({"x.set": pair["x.set"]}, '"x.fdt" is missing'),
        (pair | {"x.fdt": pair["x.fdt"][:-12]}, '"x.fdt" has 468 bytes'),
        (pair | {"x.set": pair["x.set"][:-9]}, "truncated"),
        (pair | {"x.set": b"some text"}, "not a MATLAB file"),
        (eeglab(RECORDED, pnts=39), "EEG.data is 3 x 40"),
        (eeglab(RECORDED, trials=0), "EEG.trials is 0"),
        (eeglab(RECORDED, chanlocs=structs(labels=["Cz"])), "describes 1 channel"),
        (eeglab(RECORDED, ALLEEG=structs(a=[1, 2])), "several EEGLAB datasets"),
        (eeglab(RECORDED * 1j), "complex"),
        ({"x.set": saved(scipy.io.savemat, {"x": RECORDED})}, "no EEGLAB dataset"),
    ]:
        assert cause in refusal(server, "recording", files)
