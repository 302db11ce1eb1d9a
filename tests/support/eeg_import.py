"""Small EEG files for the importer's tests, and views of what it makes of them."""

import numpy as np

from tests.support import eeg_writers
from tests.support.formats import saved
from tests.support.messages import table_input, values_of

RATE = 100


def npy(values):
    return saved(np.save, np.asarray(values))


def brainvision(stem, microvolts, names, markers=(), rate=RATE):
    """The three files of a float32 recording. Markers are (sample, type, description)."""
    base = stem.rsplit("/", 1)[-1]
    files = eeg_writers.brainvision(
        np.asarray(microvolts, "<f4").T.tobytes(),
        [f"{name},,1,µV" for name in names],
        [f"{kind},{text},{sample + 1},1,0" for sample, kind, text in markers],
        BinaryFormat="IEEE_FLOAT_32",
        DataFile=f"{base}.eeg",
        MarkerFile=f"{base}.vmrk",
        SamplingInterval=1e6 / rate,
    )
    return {stem + name.removeprefix("x"): content for name, content in files.items()}


def write_files(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def table(**columns):
    """An Input, from lists of texts or numbers."""
    return table_input("table", **columns)


def timing(imported):
    return imported.output.data.array.dimensions[-1].timing


def runs(imported):
    return [(run.participant, run.name, run.samples) for run in timing(imported).runs]


def events(imported):
    return values_of(timing(imported).events.columns)
