"""Data in memory, as a value in a request or as files for the server to import."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from google.protobuf import json_format
from numpy.typing import NDArray

from likeness import _frames, _peers
from likeness._api import Message, api
from likeness._arguments import is_a, is_list
from likeness._arrays_in import Labelled, from_data_array
from likeness._arrays_out import PAIR, SQUARE
from likeness._columns import (
    are_image_names,
    fill_table,
    numbers_rows,
    only_counts,
    stimulus_ids,
    text_of,
)
from likeness._errors import BadInputError
from likeness._upload import Blob, Part, bytes_of

TABLES = ("table", "arrangements")
_NUMBER = int | float | np.integer | np.floating | None


def _frame(value: Any, content: str) -> Any:
    """The value as a DataFrame, or None if it is nothing of the kind."""
    if is_a(value, "xarray", "DataArray") and content in TABLES:
        if value.ndim == 1 and not value.coords:
            value = value.to_series().reset_index(drop=True)
        else:
            value = value.to_dataframe(value.name or "value")
    if is_a(value, "pandas", "Series"):
        if content == "rdms" and value.index.nlevels == 2 and len(set(value.index.names)) == 1:
            value = value.rename_axis(SQUARE)  # A square frame's stack().
        unnamed = "column1" if content == "table" else 0
        return value.to_frame(unnamed if value.name is None else value.name)
    return value if is_a(value, "pandas", "DataFrame") else None


def _fill_stimuli(stimuli: Message, value: Any) -> bool:
    """From ids or texts in their order, or from a mapping of id to text."""
    if is_a(value, "pandas", "DataFrame"):
        return False
    ids = list(value) if isinstance(value, Mapping) or is_list(value) else [value]
    texts = list(value.values()) if isinstance(value, Mapping) else ids
    if not all(isinstance(each, str | bytes | int | float | np.generic) for each in texts):
        raise BadInputError(
            "Give a folder, a data frame, a list of ids, texts or files, or a dict of id to text."
        )
    stimuli.SetInParent()
    stimuli.ids.extend(stimulus_ids(ids))
    texts = [each if isinstance(each, str) else text_of(each) for each in texts]
    if texts != stimuli.ids[:]:
        stimuli.attributes.add(name="text", texts=texts)
    return True


def fill_value(data: Message, value: Any, content: str) -> bool:
    """Fills the Data with a table or with stimuli. False if the value is for neither."""
    if content == "stimuli":
        return _fill_stimuli(data.stimulus_set, value)
    if content not in TABLES or (frame := _frame(value, content)) is None:
        return False
    fill_table(data.table, frame)
    return True


def _people_by_pairs(frame: Any) -> Any:
    """The DataArray whose to_pandas() is this frame or its transpose, or else the frame."""
    for own in frame, frame.T:
        if own.index.name == "participant" and tuple(own.columns.names) == SQUARE:
            import xarray as xr

            pairs = {name: (PAIR, own.columns.get_level_values(name)) for name in SQUARE}
            labels = {"participant": own.index, **pairs}
            return xr.DataArray(_frames.numbers_of(own), labels, ("participant", PAIR))
    return frame


def _check_stimuli_are_rows(features: Labelled) -> None:
    units = features.dimensions[-1].labels
    if units and are_image_names(units):
        raise BadInputError(
            f'Its units are named like images ("{units[0]}"). Transpose it, so that each stimulus '
            "is a row."
        )


def labelled_array(value: Any, content: str, label: str) -> Labelled | None:
    """The value with its labels, if nothing about them is left for the server to find out."""
    if type(value).__module__.startswith("mne."):
        _peers.check_mne_fits(value, content)
    if content in (*TABLES, "stimuli", "model"):
        return None
    if is_a(value, "rsatoolbox.model", "Model"):
        raise BadInputError("Give the RDMs of rsatoolbox's model, which are its rdm_obj.")
    is_frame = is_a(value, "pandas", "DataFrame")
    if content == "rdms" and is_frame and "participant" in (value.index.name, value.columns.name):
        value = _people_by_pairs(value)
    if is_a(value, "xarray", "DataArray"):
        array = from_data_array(value, content)
        if content == "features":
            _check_stimuli_are_rows(array)
        if content == "recording":
            time = array.dimensions[-1]
            time.timing.runs.add(participant=label, name="1", samples=time.size)
        return array
    if is_a(value, "mne.epochs", "BaseEpochs"):
        return _peers.from_epochs(value, label)
    frame = _frame(value, content)
    if frame is None or (only_counts(frame.index) and only_counts(frame.columns)):
        return None
    if content == "features" and value.ndim == 1 and value.infer_objects().dtype.kind == "O":
        raise BadInputError(
            "It holds categories or words, not features. For their RDM, give it to rdm as "
            "stimuli=, and its name as attribute=."
        )
    found = _frames.from_frame(frame, content)
    if found and content == "features":
        _check_stimuli_are_rows(found)
    return found


def npy_file(elements: NDArray[Any]) -> list[Part]:
    """The header is a part of its own, so that the server can keep the rest as it is."""
    header = io.BytesIO()
    form = {"descr": elements.dtype.str, "fortran_order": False, "shape": elements.shape}
    np.lib.format.write_array_header_1_0(header, form)
    return [header.getbuffer(), elements]


def npy_with_sidecar(array: Labelled, stem: str) -> list[Blob]:
    parts, digest = npy_file(np.ascontiguousarray(array.elements)), hashlib.sha256()
    for part in parts:
        digest.update(bytes_of(part))
    sidecar = api.new("NpySidecar", sha256=digest.hexdigest(), dimensions=array.dimensions)
    labels = json_format.MessageToJson(sidecar, indent=None).encode()
    return [Blob(f"{stem}.npy", parts), Blob(f"{stem}.npy.json", [memoryview(labels)])]


def _bare_array(value: Any) -> NDArray[Any]:
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value if value.dtype.kind == "f" else value.astype(float), np.nan)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise BadInputError(f"It is no array: {error}") from None
    if array.ndim == 0:
        raise BadInputError(f"A value of the type {type(value).__name__} cannot be used as data.")
    if array.dtype.kind == "O" and all(isinstance(each, _NUMBER) for each in array.flat):
        return array.astype(float)
    if array.dtype.kind in "OT":
        return np.array([text_of(each) for each in array.flat]).reshape(array.shape)
    return array


def plain_files(value: Any, content: str, stem: str) -> list[Blob]:
    """For a value that is no labelled array: the file that a user would have saved."""
    if content == "model":
        raise BadInputError("Give a model as an alias, an id, a stored name or a path.")
    if is_a(value, "mne.io", "BaseRaw"):
        return _peers.raw_as_files(value, stem)
    if is_a(value, "rsatoolbox.rdm", "RDMs") or is_a(value, "rsatoolbox.data.base", "DatasetBase"):
        return [Blob(f"{stem}.npz", [_peers.rsatoolbox_as_npz(value)])]
    if content == "stimuli" and not is_a(value, "pandas", "DataFrame"):
        import pandas as pd

        stimuli = api.new("StimulusSet")
        _fill_stimuli(stimuli, value)
        columns = {column.name: column.texts[:] for column in stimuli.attributes}
        value = pd.DataFrame({"id": stimuli.ids[:], **columns})
    frame = _frame(value, content)
    if frame is None:
        return [Blob(f"{stem}.npy", npy_file(_bare_array(value)))]
    is_bare = only_counts(frame.index) and only_counts(frame.columns)
    if value.ndim == 1 and numbers_rows(frame.index):
        if content == "rdms" and not only_counts(frame.index):
            raise BadInputError(
                "Its index shows that pairs were dropped or moved. Give all pairs in the order of "
                "SciPy's pdist, with NaN where missing, or index them by their two stimuli."
            )
        is_bare = only_counts(frame.index)
    if is_bare and content not in TABLES and all(each.kind in "fiub" for each in set(frame.dtypes)):
        return [Blob(f"{stem}.npy", npy_file(_frames.numbers_of(frame).reshape(value.shape)))]
    return [Blob(f"{stem}.csv", [_frames.csv_file(frame, content)])]
