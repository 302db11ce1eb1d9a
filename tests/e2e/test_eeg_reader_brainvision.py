"""BrainVision. Expected values are those that were written, times their resolutions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.eeg_writers import brainvision, read_eeg
from tests.support.formats import refusal

STORED = np.random.default_rng(0).integers(-30000, 30000, (2, 12))
CHANNELS = ["Fz,,0.5,µV", "Cz,Ref,2,mV"]
VOLTS = STORED * [[0.5e-6], [2e-3]]
INT16 = STORED.T.astype("<i2").tobytes()


@pytest.mark.parametrize("orientation", ["MULTIPLEXED", "VECTORIZED"])
@pytest.mark.parametrize(
    ("format", "dtype"), [("INT_16", "<i2"), ("INT_32", "<i4"), ("IEEE_FLOAT_32", "<f4")]
)
def test_binary_layouts_agree(server, orientation, format, dtype):
    stored = np.random.default_rng(1).integers(-30000, 30000, (2, 150_001))
    data = stored.astype(dtype).tobytes("F" if orientation == "MULTIPLEXED" else "C")
    files = brainvision(data, CHANNELS, DataOrientation=orientation, BinaryFormat=format)
    got = read_eeg(server, files)
    assert_allclose(got.values, stored * [[0.5e-6], [2e-3]], rtol=1e-15 if "i4" in dtype else 1e-7)
    assert (got.rate, got.notes) == (250, "")


def test_byte_order_offset_and_trailer_are_heeded(server):
    data = b"head!" + STORED.T.astype(">i2").tobytes() + b"tail"
    more = "UseBigEndianOrder=YES\nDataOffset=5\nTrailerSize=4\n"
    assert_allclose(read_eeg(server, brainvision(data, CHANNELS, more=more)).values, VOLTS)
    misfit = brainvision(data, CHANNELS, more=more.replace("5", "4"))
    assert "Check DataOffset and TrailerSize" in refusal(server, "recording", misfit)


def test_quotes_around_a_line_or_its_value_are_not_part_of_it(server):
    files = brainvision(INT16, CHANNELS, ['"Stimulus,S  1,2,1,0"', 'Comment,"go",3,1,0'])
    files["x.vmrk"] += b'"Mk3=Stimulus,S  2,4,1,0"\r\n'
    names = [name for name, _, _ in read_eeg(server, files).events]
    assert names == ["Stimulus/S  1", 'Comment/"go"', "Stimulus/S  2"]


def test_ascii_data(server):
    def read(text, orientation, infos):
        common = {"DataFormat": "ASCII", "DataOrientation": orientation}
        files = brainvision(text.encode(), CHANNELS, more=f"[ASCII Infos]\n{infos}", **common)
        return read_eeg(server, files).values

    rows = "Fz Cz\r\n" + "".join(f" {a},0\t{b},00\r\n" for a, b in STORED.T)
    assert_allclose(read(rows, "MULTIPLEXED", "DecimalSymbol=,\nSkipLines=1"), VOLTS)
    named = "".join(f"name {' '.join(map(str, row))}\n" for row in STORED)
    assert_allclose(read(named, "VECTORIZED", "DecimalSymbol=.\nSkipColumns=1"), VOLTS)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_names_units_and_markers(server, encoding):
    channels = ["a\\1b,,", "Œil,,0.1,µV", "GSR,,2,µS", "Heat,,1,C", "VEOGb,,1,nV", "Aux,,1,µV"]
    markers = [
        "New Segment,,1,1,0,20200101000000000000",
        "Comment,€5\\1 [paid],4,2,0",
        "Stimulus,S  1,2,1,0",
        "New Segment,,7,1,0",
        "Stimulus,S  2,99,1,0",
    ]
    more = "[Coordinates]\nCh1=1,90,0\nCh6=0,0,0\n[Comment]\nCh9=free text\n"
    got = read_eeg(server, brainvision(b"\1\0" * 60, channels, markers, more, encoding))
    assert got.names == ["a,b", "Œil", "GSR", "Heat", "VEOGb", "Aux"]
    assert got.types == ["eeg", "eeg", "misc", "misc", "eog", "misc"]
    assert got.units == ["V", "V", "S", "C", "V", "V"]
    assert_allclose(got.values[:, 0], [1e-6, 1e-7, 2e-6, 1, 1e-9, 1e-6])
    assert got.events == [
        ("Stimulus/S  1", 0.004, 0.004),
        ("Comment/€5, [paid]", 0.012, 0.008),
        ("New Segment/", 0.024, 0.004),
    ]


def test_segments_are_epochs_or_one_recording(server):
    markers = [
        *["New Segment,,1,1,0", "Time 0,,2,1,0", "Stimulus,S  1,2,1,0", "Response,R  9,4,1,0"],
        *["New Segment,,5,1,0", "Stimulus,S  7,5,1,0", "Stimulus,S  2,6,1,0", "Time 0,,6,1,0"],
        *["New Segment,,9,1,0", "Time 0,,10,1,0"],
    ]
    common = {"SegmentationType": "MARKERBASED", "SegmentDataPoints": 4}
    files = brainvision(INT16, CHANNELS, markers, **common)
    got = read_eeg(server, files, "epochs")
    assert_allclose(got.values, VOLTS.reshape(2, 3, 4).swapaxes(0, 1))
    assert got.start == -0.004
    assert got.columns["condition"] == ["Stimulus/S  1", "Stimulus/S  2", "unknown"]
    assert got.columns["events"][0] == "Stimulus/S  1/Response/R  9"
    assert_allclose(read_eeg(server, files).values, VOLTS)
    uneven = brainvision(INT16, CHANNELS, [*markers[:-1], "Time 0,,11,1,0"], **common)
    assert "Segment 3 has its Time 0 marker" in refusal(server, "epochs", uneven)


def test_companions_are_found_after_renaming_or_named_when_missing(server):
    files = brainvision(INT16, CHANNELS, ["Stimulus,S  1,2,1,0"])
    got = read_eeg(server, {name.replace("x", "sub-01"): data for name, data in files.items()})
    assert_allclose(got.values, VOLTS)
    assert len(got.events) == 1 and '"x.eeg" is not there, so "sub-01.eeg" was read' in got.notes
    on_windows = brainvision(INT16, CHANNELS, DataFile="C:\\eeg\\X.EEG", MarkerFile="$b.vmrk")
    assert read_eeg(server, on_windows).notes == ""
    for missing in ["x.eeg", "x.vmrk"]:
        rest = {name: data for name, data in files.items() if name != missing}
        assert f'"{missing}" is missing' in refusal(server, "recording", rest)


def test_a_short_data_file_is_read_only_if_multiplexed(server):
    got = read_eeg(server, brainvision(INT16[:-1], CHANNELS))
    assert_allclose(got.values, VOLTS[:, :11])
    assert "11 whole samples" in got.notes
    files = brainvision(INT16[:-4], CHANNELS, DataOrientation="VECTORIZED", DataPoints=12)
    assert "cannot be told apart" in refusal(server, "recording", files)


def test_refusals_name_the_cause(server):
    for files, cause in [
        (brainvision(INT16, CHANNELS, DataType="FREQUENCYDOMAIN"), "Only TIMEDOMAIN"),
        (brainvision(INT16, CHANNELS, BinaryFormat="INT_8"), 'BinaryFormat is "INT_8"'),
        (brainvision(INT16, CHANNELS, NumberOfChannels=3), "lacks Ch3"),
        (brainvision(INT16, CHANNELS, NumberOfChannels=10**9), "channels, and a file may"),
        (brainvision(INT16, CHANNELS, SamplingInterval=0), "SamplingInterval"),
        (brainvision(INT16, ["Fz,,0,5,µV"]), "with a decimal point"),
        (brainvision(INT16, CHANNELS, ["Stimulus,a,b,3,1,0"]), "x.vmrk: Line 5"),
        (brainvision(b"1 2\n3\n", CHANNELS, DataFormat="ASCII"), "x.eeg: Line 2 has 1 number"),
    ]:
        assert cause in refusal(server, "recording", files)
