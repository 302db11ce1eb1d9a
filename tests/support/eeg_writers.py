"""Small files in the formats of EEG, written from their specifications, and their import."""

import struct
from dataclasses import dataclass

import numpy as np
import scipy.io

from tests.support.formats import attributes, import_array, save_matlab73, saved
from tests.support.messages import values_of


@dataclass
class Read:
    values: np.ndarray
    rate: float
    start: float
    names: list
    types: list
    units: list
    bads: list
    events: list  # (name, onset, duration)
    columns: dict  # Of the events, or of the trials.
    notes: str


def read_eeg(server, files, content="recording"):
    imported = import_array(server, content, files)
    timing = imported.output.data.array.dimensions[-1].timing
    *trials, channels, _ = attributes(imported)
    names = imported.labels[-2]
    events = values_of(timing.events.columns)
    return Read(
        *(imported.values, timing.rate, timing.start, names, channels["type"], channels["unit"]),
        [name for name, bad in zip(names, channels["bad_in"], strict=True) if bad],
        list(zip(*(events.get(key, []) for key in ["name", "onset", "duration"]), strict=True)),
        trials[0] if trials else events,
        imported.notes,
    )


def signal(label, digital, unit="uV", physical=(-500, 500), limits=(-32768, 32767)):
    """For edf(). `digital` is [record, sample]."""
    return label, unit, *physical, *limits, np.asarray(digital)


def edf(signals, lists=None, bdf=False, seconds=1, records=None, variant=""):
    """`lists` has the bytes of each record's annotations."""
    width = 3 if bdf else 2
    stored = [
        [row.astype("<i4").view("u1").reshape(-1, 4)[:, :width].tobytes() for row in each[-1]]
        for each in signals
    ]
    if lists:
        signals = [*signals, signal("BDF Annotations" if bdf else "EDF Annotations", [], "")]
        stored.append([each.ljust(120, b"\0") for each in lists])

    def fields(size, values):
        return b"".join(str(value).encode("latin-1").ljust(size) for value in values)

    labels, units, *limits, _ = zip(*signals, strict=True)
    blank, count = [""] * len(signals), len(signals)
    stated = len(stored[0]) if records is None else records
    return b"".join(
        [
            b"\xffBIOSEMI" if bdf else b"0       ",
            fields(80, ["X X X X", "Startdate X X X X"]),
            fields(8, ["01.01.20", "00.00.00", 256 * (count + 1)]) + fields(44, [variant]),
            fields(8, [stated, seconds]) + fields(4, [count]),
            fields(16, labels) + fields(80, blank) + fields(8, units),
            *(fields(8, each) for each in limits),
            fields(80, blank) + fields(8, [len(each[0]) // width for each in stored]),
            fields(32, blank),
            *(b"".join(record) for record in zip(*stored, strict=True)),
        ]
    )


def brainvision(data, channels, markers=(), more="", encoding="utf-8", **common):
    """The three files of "x". `data` is the bytes of x.eeg, and `more` ends the header."""
    start = f"[Common Infos]\nCodepage={'UTF-8' if encoding == 'utf-8' else 'ANSI'}\n"
    binary = common.pop("BinaryFormat", "INT_16")
    common = {
        **{"DataFile": "x.eeg", "MarkerFile": "x.vmrk", "DataFormat": "BINARY"},
        **{"DataOrientation": "MULTIPLEXED", "NumberOfChannels": len(channels)},
        **{"SamplingInterval": 4000, **common},
    }
    header = (
        f"Brain Vision Data Exchange Header File Version 1.0\n{start}"
        + "".join(f"{key}={value}\n" for key, value in common.items())
        + "[Channel Infos]\n; Ch0=a comment\n"
        + "".join(f"Ch{i}={each}\n" for i, each in enumerate(channels, 1))
        + f"[Binary Infos]\nBinaryFormat={binary}\n{more}"
    )
    marked = f"Brain Vision Data Exchange Marker File, Version 1.0\n{start}[Marker Infos]\n"
    marked += "".join(f"Mk{i}={each}\n" for i, each in enumerate(markers, 1))
    texts = {"x.vhdr": header, "x.vmrk": marked}
    return {"x.eeg": data} | {k: v.replace("\n", "\r\n").encode(encoding) for k, v in texts.items()}


def structs(**columns):
    """A MATLAB array of structs, from a list for each field."""
    rows = list(zip(*columns.values(), strict=True))
    array = np.empty(len(rows), [(name, object) for name in columns])
    for i, row in enumerate(rows):
        array[i] = tuple(v if isinstance(v, str) else np.array(v, float) for v in row)
    return array


def eeglab(microvolts, fdt=None, hdf5=False, nested=False, **fields):
    """The files of "x". `microvolts` is [channel, time] or [channel, time, trial]."""
    shape = (*microvolts.shape, 1)
    fields = dict(zip(["nbchan", "pnts", "trials"], shape[:3], strict=True)) | fields
    fields = {"srate": 100, "xmin": 0, "data": fdt or microvolts} | fields
    fields = {k: np.array(v, float) if isinstance(v, int | float) else v for k, v in fields.items()}
    if nested:
        one = np.empty(1, [(name, object) for name in fields])
        one[0] = tuple(fields.values())
        fields = {"EEG": one}
    files = {"x.set": saved(save_matlab73 if hdf5 else scipy.io.savemat, fields)}
    return files | ({"x.fdt": microvolts.astype("<f4").tobytes("F")} if fdt else {})


FIF_TYPES = {"int16": 2, "int32": 3, "float32": 4, "float64": 5, "complex64": 20}


def tag(kind, value, type=None):
    """Of text, bytes, an int, a float, or an array, which is a matrix if it has several axes."""
    if isinstance(value, str):
        value, type = value.encode("latin-1", "xmlcharrefreplace"), 10
    elif not isinstance(value, bytes):
        value = np.asarray(value, {int: "i4", float: "f4"}.get(value.__class__))
        type = type or FIF_TYPES[value.dtype.name] | (value.ndim > 1) << 30
        shape = [*value.shape[::-1], value.ndim] if value.ndim > 1 else []
        value = value.astype(value.dtype.newbyteorder(">")).tobytes()
        value += np.array(shape, ">i4").tobytes()
    return struct.pack(">4i", kind, type, len(value), 0) + value


def block(kind, *tags):
    return tag(104, kind) + b"".join(tags) + tag(105, kind)


def channel(name, kind=2, unit=107, cal=1.0, range=1.0):
    record = struct.pack(">3i2fi48x2i16s", 1, 1, kind, range, cal, 1, unit, 0, name[:15].encode())
    return tag(203, record, 30)


def fif(channels, *blocks, info=(), date=None, rate=100):
    """`date` is in seconds."""
    start = tag(100, struct.pack(">5i", 65540, 0, 0, 0, 2**31 - 1), 31) + tag(101, -1)
    dated = [tag(204, np.int32([date, 0]))] if date else []
    described = block(101, tag(200, len(channels)), tag(201, 1.0 * rate), *dated, *channels, *info)
    return start + block(100, described, *blocks) + struct.pack(">4i", 108, 0, 0, -1)


def buffer(samples, type=None):
    """Of [channel, time]."""
    return tag(300, samples.T.ravel(), type)


def annotations(names, onsets, ends, date=None):
    times = tag(3568, np.float32(onsets)), tag(3569, np.float32(ends))
    return block(3810, *times, tag(206, names), tag(204, np.float64(date)) if date else b"")


def fif_epochs(values, codes, ids=None, metadata=None, first=-2, selection=None):
    events = np.int32([[100 * i, 0, code] for i, code in enumerate(codes)]).ravel()
    return block(
        103,
        block(
            373,
            block(361, tag(3561, events), tag(206, ids) if ids else b""),
            block(3811, tag(206, metadata)) if metadata else b"",
            *(tag(208, first), tag(209, first + values.shape[2] - 1), tag(302, values)),
            tag(3800, np.int32(selection)) if selection else b"",
        ),
    )


def projector(names, vectors):
    vectors = np.float32(vectors)
    return block(313, block(314, tag(3414, len(vectors)), tag(3417, names), tag(3415, vectors)))


def next_part(name, number):
    return block(118, tag(115, 2), tag(118, name), tag(117, number))
