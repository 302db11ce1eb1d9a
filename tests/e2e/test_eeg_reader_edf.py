"""EDF and BDF. Expected values follow from the specifications' formulas, in NumPy and SciPy."""

import numpy as np
import pytest
import scipy.signal
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.eeg_writers import edf, read_eeg, signal
from tests.support.formats import refusal

DIGITAL = np.random.default_rng(0).integers(-32768, 32768, (4, 3, 10))


def physical(digital, low=-500, high=500, limits=(-32768, 32767)):
    return low + (np.ravel(digital) - limits[0]) / (limits[1] - limits[0]) * (high - low)


def test_ranges_and_units_give_volts(server):
    signals = [
        signal("Fz", DIGITAL[0], "µV"),
        signal("Cz", DIGITAL[1], "mV", physical=("3,5", -1)),
        signal("Pz", DIGITAL[2], "nV"),
        signal("Skin", DIGITAL[3], "degC", physical=(20, 40)),
    ]
    got = read_eeg(server, {"x.edf": edf(signals, seconds=0.25)})
    expected = [
        physical(DIGITAL[0]) * 1e-6,
        physical(DIGITAL[1], 3.5, -1) * 1e-3,
        physical(DIGITAL[2]) * 1e-9,
        physical(DIGITAL[3], 20, 40),
    ]
    assert_allclose(got.values, expected, rtol=1e-7)
    assert (got.rate, got.units, got.types[2:]) == (40, ["V", "V", "V", "degC"], ["eeg", "misc"])
    assert 'MNE leaves as it is: "Pz"' in got.notes


def test_bdf_keeps_24_bits_and_masks_the_status(server):
    limits = (-(2**23), 2**23 - 1)
    digital = np.array([[limits[0], -1, 0, 1, limits[1], 70_001]])
    status = np.array([[0, 0, 5, 5, 0, 2**16 + 3]])
    signals = [
        signal("Cz", digital, physical=(-262144, 262143), limits=limits),
        signal("Status", status - 2**23 + 2**20, "Boolean", limits=limits),
    ]
    got = read_eeg(server, {"x.bdf": edf(signals, bdf=True)})
    assert_allclose(got.values[0], physical(digital, -262144, 262143, limits) * 1e-6, atol=1e-15)
    assert_array_equal(got.values[1], status[0])
    assert got.types == ["eeg", "stim"]


def test_labels_give_types_and_are_made_distinct(server):
    labels = ["EEG Fpz", "Resp nasal", "A", "A", "A-0", "", "SaO2 finger"]
    got = read_eeg(server, {"x.edf": edf([signal(each, DIGITAL[0]) for each in labels])})
    assert got.names == ["EEG Fpz", "Resp nasal", "A-1", "A-2", "A-0", "Ch6", "SaO2 finger"]
    assert got.types == ["eeg", "resp", "eeg", "eeg", "eeg", "eeg", "misc"]


@pytest.mark.parametrize("bdf", [False, True])
def test_annotations_count_from_the_first_record(server, bdf):
    lists = [
        "+0.25\x14\x14start\x14\0+1.75\x150.5\x14Müller\x14b\x14\0".encode(),
        b"+1.25\x14\x14\0+0.5\x14caf\xe9\x14\0+2\x14x@@Cz\x14\0+2\x14x@@Pz\x14\0",
        b"+2.25\x14\x14\0+3\x159\x14long\x14\0+9\x14late\x14\0junk\0",
    ]
    signals = [signal("Cz", DIGITAL[0]), signal("Pz", DIGITAL[1])]
    got = read_eeg(server, {"x.edf": edf(signals, lists, bdf)})
    assert got.names == ["Cz", "Pz"]
    assert got.events == [
        *[("start", 0, 0), ("café", 0.25, 0), ("Müller", 1.5, 0.5), ("b", 1.5, 0.5)],
        *[("x", 1.75, 0), ("long", 2.75, 0.25)],
    ]
    assert "within the recording: 1 event" in got.notes
    assert "damaged: 1 annotation" in got.notes


def test_events_after_a_gap_stay_with_their_samples(server):
    lists = [b"+0\x14\x14\0", b"+1\x14\x14\0+5\x14lost\x14\0", b"+10\x14\x14\0+10.5\x14after\x14\0"]
    got = read_eeg(server, {"x.edf": edf([signal("Cz", DIGITAL[0])], lists, variant="EDF+D")})
    assert got.events == [("BAD boundary", 2, 0), ("EDGE boundary", 2, 0), ("after", 2.5, 0)]
    assert "1 gap" in got.notes and "1 event" in got.notes


@pytest.mark.parametrize("slow", [3, 4])
def test_slower_signals_are_upsampled(server, slow):
    codes = np.array([[0, 7], [0, 0], [9, 9]])
    signals = [
        signal("Cz", DIGITAL[0]),
        signal("Pz", DIGITAL[1, :, :slow]),
        signal("Trigger", codes, "", physical=(-32768, 32767)),
    ]
    got = read_eeg(server, {"x.edf": edf(signals)})
    expected = scipy.signal.resample(physical(DIGITAL[1, :, :slow]), 30) * 1e-6
    assert_allclose(got.values[1], expected, atol=1e-10)
    assert_array_equal(got.values[2], codes.repeat(5))
    assert 'Upsampled to the 10 Hz of its fastest signal: "Pz" and "Trigger"' in got.notes


@pytest.mark.parametrize("label", ["Trigger", "STI 014", "Marker"])
@pytest.mark.parametrize("per_record", [10, 5])
def test_triggers_keep_their_codes_when_scaled_or_slower(server, label, per_record):
    codes = np.zeros((3, per_record))
    codes[:, 1] = 2, 3, 200
    digital = np.round(codes / 200 * 65535 - 32768)
    assert physical(digital, 0, 200)[1] < 2
    signals = [signal("Cz", DIGITAL[0]), signal(label, digital, "", physical=(0, 200))]
    got = read_eeg(server, {"x.edf": edf(signals)})
    assert [name for name, _, _ in got.events] == ["2", "3", "200"]
    assert_allclose([onset for _, onset, _ in got.events], np.arange(3) + 1 / per_record)


@pytest.mark.parametrize("stated", [-1, 3])
def test_an_unfinished_file_gives_its_whole_records(server, stated):
    got = read_eeg(server, {"x.edf": edf([signal("Cz", DIGITAL[0])], records=stated)[:-3]})
    assert_allclose(got.values[0], physical(DIGITAL[0, :2]) * 1e-6, rtol=1e-7)
    assert "2 whole records" in got.notes


@pytest.mark.parametrize("records", [(301, 997), (2, 150_001)])
def test_a_long_file_is_read_in_pieces_that_cut_its_records(server, records):
    digital = np.random.default_rng(1).integers(-32768, 32768, (3, *records))
    got = read_eeg(server, {"x.edf": edf([signal(f"E{i}", x) for i, x in enumerate(digital)])})
    assert_allclose(got.values, [physical(each) * 1e-6 for each in digital], rtol=1e-7)


def test_refusals_name_the_cause(server):
    whole = edf([signal("Cz", DIGITAL[0])])
    for content, cause in [
        (whole[:300], "ends within its header"),
        (whole[:520], "ends within its first record"),
        (b"GDF 2.20" + whole[8:], "GDF is not read"),
        (edf([], [b"+0\x14\x14\0"]), "only annotations"),
        (edf([signal("Cz", DIGITAL[0], physical=("low", 1))]), '"Cz": Its physical minimum'),
        (edf([signal("Cz", DIGITAL[0])], seconds=-1), "rate of -10 Hz"),
    ]:
        assert cause in refusal(server, "recording", {"x.edf": content})
