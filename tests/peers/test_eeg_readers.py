"""The readers of EEG formats against MNE's, on real files and on those of other programs."""

import edfio
import mne
import numpy as np
import pandas as pd
import pybv
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.eeg_writers import read_eeg

pytestmark = pytest.mark.filterwarnings("ignore")
mne.set_log_level("ERROR")


def ours(server, content, *paths):
    return read_eeg(server, {path.name: path.read_bytes() for path in paths}, content)


def assert_same_channels(got, theirs):
    assert got.names == theirs.ch_names
    # The import retypes a channel whose name says that it is EOG.
    types = zip(got.names, theirs.get_channel_types(), strict=True)
    assert got.types == ["eog" if "EOG" in name else type for name, type in types]
    assert sorted(got.bads) == sorted(theirs.info["bads"])
    assert got.rate == pytest.approx(theirs.info["sfreq"], rel=1e-12)
    expected = theirs.get_data()
    assert got.values.shape == expected.shape
    # One rounding, to the precision that is stored, of each channel's largest sample.
    rounding = 1e-7 if got.values.dtype == np.float32 else 1e-13
    assert (abs(got.values - expected) <= rounding * abs(expected).max(-1, keepdims=True)).all()


def assert_same_recording(got, raw):
    assert_same_channels(got, raw)
    marks = raw.annotations
    # The import adds the triggers on stimulus channels, which it names by their codes.
    events = [each for each in got.events if each[0] in marks.description or not each[0].isdigit()]
    names, onsets, durations = zip(*events, strict=True) if events else ([], [], [])
    assert list(names) == list(marks.description)
    assert_allclose(onsets, marks.onset - raw.first_time, atol=2e-6, rtol=0)
    assert_allclose(durations, np.nan_to_num(marks.duration), atol=2e-6)


def assert_same_epochs(got, epochs, attribute="condition"):
    assert_same_channels(got, epochs)
    assert got.start == pytest.approx(epochs.tmin, abs=1e-12)
    names = {code: name for name, code in epochs.event_id.items()}
    assert got.columns[attribute] == [names[code] for code in epochs.events[:, 2]]


@pytest.mark.parametrize(
    "pattern",
    ["brainvision/test.*", "fif/test_bin_raw.fif", "edf/*.edf", "edf/*.bdf", "eeglab/test_raw*"],
)
def test_real_recordings(server, shared_data, pattern):
    paths = list((shared_data / "eeg-formats").glob(pattern))
    (header,) = (path for path in paths if path.suffix not in (".eeg", ".vmrk"))
    assert_same_recording(ours(server, "recording", *paths), mne.io.read_raw(header, preload=True))


def test_real_epochs(server, shared_data):
    paths = [shared_data / "eeg-formats/fif/preproc_S1.fif"]
    paths += (shared_data / "eeg-uci-match").glob("*.fif")
    assert len(paths) == 21
    for path in paths:
        assert_same_epochs(ours(server, "epochs", path), mne.read_epochs(path))
    path = shared_data / "eeg-formats/eeglab/test_epochs.set"
    got = ours(server, "epochs", path, path.with_suffix(".fdt"))
    assert_same_epochs(got, mne.read_epochs_eeglab(path), "events")


def simulated(names=("Fz", "Cz", "Pz", "Oz"), types="eeg", seconds=20, first=0, date=None):
    info = mne.create_info(list(names), 250, types)
    volts = np.random.default_rng(0).normal(0, 2e-5, (len(names), 250 * seconds))
    raw = mne.io.RawArray(volts, info, first_samp=first).set_meas_date(date)
    marks = mne.Annotations([1, 3.5, 7.004, 12], [0, 0.5, 0, 0], ["a", "b:é", "a", "c/d"])
    return raw.set_annotations(marks)


def epochs_of(raw, **options):
    events, ids = mne.events_from_annotations(raw)
    return mne.Epochs(raw, events, ids, -0.2, 0.5, preload=True, **options)


@pytest.mark.parametrize("date", [None, 1.6e9 + 0.25])
@pytest.mark.parametrize("format", ["short", "int", "single", "double"])
def test_raw_fif(server, tmp_path, format, date):
    names = ["MEG 0111", "MEG 0112", "a name of over 15 letters", "Eye", "Heart", "Depth"]
    raw = simulated(names, ["mag", "grad", "eeg", "eog", "ecg", "seeg"], first=1234, date=date)
    for channel in raw.info["chs"]:
        channel["cal"] = 1e-8
    raw.info["bads"] = names[2:4]
    path = tmp_path / ("x_raw.fif.gz" if date else "x_raw.fif")
    raw.save(path, fmt=format)
    assert_same_recording(ours(server, "recording", path), mne.io.read_raw(path))


@pytest.mark.parametrize("naming", ["neuromag", "bids"])
def test_split_fif_with_a_skip(server, tmp_path, naming):
    raw = simulated(seconds=1500, first=500, date=1.6e9)
    raw.annotations.append(30, 2, "BAD_ACQ_SKIP")
    paths = raw.save(tmp_path / "sub-1_eeg.fif", split_size="3MB", split_naming=naming)
    assert len(paths) > 2
    assert_same_recording(ours(server, "recording", *paths), mne.io.read_raw(paths[0]))


@pytest.mark.parametrize("format", ["single", "double"])
def test_epochs_fif_with_projectors_and_metadata(server, tmp_path, format):
    raw = simulated([f"E{i}" for i in range(8)])
    raw.info["bads"] = ["E3"]
    raw.add_proj(mne.compute_proj_raw(raw, n_eeg=2)).set_eeg_reference(projection=True)
    metadata = pd.DataFrame({"rt": [0.4, np.nan, 0.6, 1], "word": ["ä", "日本", "x;y", "z"]})
    epochs_of(raw, proj=False, metadata=metadata).drop([2]).save(tmp_path / "x-epo.fif", fmt=format)
    got = ours(server, "epochs", tmp_path / "x-epo.fif")
    theirs = mne.read_epochs(tmp_path / "x-epo.fif")
    assert_same_epochs(got, theirs)
    assert_array_equal(got.columns["rt"], theirs.metadata.rt)
    assert got.columns["word"] == list(theirs.metadata.word)
    assert got.columns["event_index"] == list(theirs.selection) == [0, 1, 3]


def test_split_epochs(server, tmp_path):
    epochs = mne.make_fixed_length_epochs(simulated(seconds=1500), 5, preload=True)
    epochs.metadata = pd.DataFrame({"n": np.arange(len(epochs)) * 3})
    paths = epochs.save(tmp_path / "x-epo.fif", split_size="3MB")
    assert len(paths) > 1
    got = ours(server, "epochs", *paths)
    assert_same_epochs(got, mne.read_epochs(paths[0]))
    assert got.columns["n"] == list(epochs.metadata.n)
    assert got.columns["event_index"] == list(epochs.selection)


@pytest.mark.parametrize("format", ["binary_int16", "binary_float32"])
def test_pybv(server, tmp_path, format):
    pybv.write_brainvision(
        data=simulated().get_data(),
        sfreq=512,
        ch_names=["Fz", "a,b", "Öz", "Heat"],
        unit=["µV", "mV", "nV", "°C"],
        resolution=np.array([0.1, 1e-4, 100, 1e-8]),
        events=np.array([[0, 1], [77, 12], [4999, 255]]),
        fname_base="x",
        folder_out=tmp_path,
        fmt=format,
    )
    got = ours(server, "recording", *tmp_path.iterdir())
    assert_same_recording(got, mne.io.read_raw(tmp_path / "x.vhdr"))


def test_eeglabio(server, tmp_path):
    raw, path = simulated(), tmp_path / "x.set"
    epochs = epochs_of(raw)
    raw.export(path)
    assert_same_recording(ours(server, "recording", path), mne.io.read_raw(path, preload=True))
    epochs.export(path, overwrite=True)
    assert_same_epochs(ours(server, "epochs", path), mne.read_epochs_eeglab(path), "events")


@pytest.mark.parametrize("kind", ["Edf", "Bdf"])
def test_edfio_with_several_rates(server, tmp_path, kind):
    rng = np.random.default_rng(0)
    signals = [
        getattr(edfio, f"{kind}Signal")(
            rng.normal(0, 20, rate * 11), rate, label=label, physical_dimension=unit
        )
        for label, rate, unit in [("Fz", 256, "uV"), ("Cz", 100, "mV"), ("Cz", 33, "uV")]
    ]
    marks = [edfio.EdfAnnotation(0.1234567, None, "größe"), edfio.EdfAnnotation(10, 5, "end")]
    path = tmp_path / f"x.{kind.lower()}"
    getattr(edfio, kind)(signals, annotations=marks).write(path)
    assert_same_recording(ours(server, "recording", path), mne.io.read_raw(path, preload=True))
