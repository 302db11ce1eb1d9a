"""The objects of MNE and rsatoolbox, neither of which is ever imported."""

from __future__ import annotations

import io
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from likeness._api import api
from likeness._arguments import is_a
from likeness._arrays_in import Labelled, as_floats
from likeness._columns import add_column, text_of
from likeness._errors import BadInputError
from likeness._upload import Blob

_FIFF_UNITS = {107: "V", 112: "T", 117: "V/m²", 201: "T/m"}


def check_mne_fits(value: object, content: str) -> None:
    """NumPy would make an array of many of MNE's objects, with axes that mean something else."""
    is_epochs, is_raw = is_a(value, "mne.epochs", "BaseEpochs"), is_a(value, "mne.io", "BaseRaw")
    if content != ("epochs" if is_epochs else "recording" if is_raw else ""):
        raise BadInputError(
            f"MNE's {type(value).__name__} cannot be used as {content}. Epochs go where an "
            "argument takes epochs, and Raw where it takes recordings. Give all else as arrays."
        )


def from_epochs(epochs: Any, participant: str) -> Labelled:
    """With the attributes that the same epochs have when they are read from a FIF file."""
    samples = as_floats(epochs.get_data(copy=False))  # First, since it may drop bad epochs.
    if len(samples) == 0:
        raise BadInputError("It holds no epochs: all were dropped.")
    names = defaultdict(list)
    for name, code in epochs.event_id.items():
        names[code].append(name)
    codes = epochs.events[:, 2]
    columns = {
        "condition": ["/".join(names[code]) or str(code) for code in codes],
        "event_code": codes,
        "event_sample": epochs.events[:, 0],
        "event_index": epochs.selection,
    }
    for name, values in {}.items() if epochs.metadata is None else epochs.metadata.items():
        while name in columns:
            name = f"metadata_{name}"
        columns[name] = [*map(text_of, values)] if name in ("participant", "run") else values
    columns.setdefault("participant", [participant] * len(samples))
    trials = api.new("Dimension", name="trial", size=len(samples))
    for name, values in columns.items():
        add_column(trials.attributes, name, values)

    info = epochs.info
    everyone = "\n".join(dict.fromkeys(columns["participant"]))
    channels = api.new("Dimension", name="channel", size=samples.shape[1], labels=info["ch_names"])
    # Current source densities are EEG channels in a FIF file.
    types = ["eeg" if each == "csd" else each for each in epochs.get_channel_types()]
    units = [_FIFF_UNITS.get(channel["unit"], "") for channel in info["chs"]]
    channels.attributes.add(name="type", texts=types)
    channels.attributes.add(
        name="unit",
        texts=["" if kind == "stim" else own for own, kind in zip(units, types, strict=True)],
    )
    channels.attributes.add(
        name="bad_in", texts=[everyone if name in info["bads"] else "" for name in info["ch_names"]]
    )
    timing = {"rate": info["sfreq"], "start": epochs.times[0]}
    time = api.new("Dimension", name="time", size=samples.shape[2], timing=timing)
    return Labelled(samples, [trials, channels, time])


def raw_as_files(raw: Any, folder: str) -> list[Blob]:
    """As FIF, from which the server reads annotations and stimulus channels."""
    with tempfile.TemporaryDirectory() as scratch:
        raw.save(Path(scratch, "raw.fif"), fmt="double", verbose="error")
        return [
            Blob(f"{folder}/{part.name}", [memoryview(part.read_bytes())])
            for part in sorted(Path(scratch).iterdir())
        ]


def _plain(values: Any) -> Any:
    """The server reads no pickles."""
    try:
        array = np.asarray(values)
    except ValueError:  # Lists of different lengths.
        return np.array([str(each) for each in values])
    if array.dtype.kind in "fiubUS":
        return array
    return np.array([text_of(each) for each in array.flat]).reshape(array.shape)


def rsatoolbox_as_npz(data: Any) -> memoryview:
    """With the names of rsatoolbox's HDF5 files, whose writer fails on accents."""
    variables = {}
    for name, value in data.to_dict().items():
        if not isinstance(value, dict):
            variables[name] = _plain(value)
        elif name != "descriptors":
            variables |= {f"{name}.{key}": _plain(values) for key, values in value.items()}
    file = io.BytesIO()
    np.savez(file, **variables)
    return file.getbuffer()
