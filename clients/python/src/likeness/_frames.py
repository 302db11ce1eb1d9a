"""Data frames as the server's Arrays, where their types leave no doubt about what is what."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from likeness._api import api
from likeness._arrays_in import Labelled, as_floats, column_order, pair_dimension, reordered
from likeness._columns import add_column, numbers_rows, only_counts, stimulus_ids, text_of
from likeness._errors import BadInputError, warn

if TYPE_CHECKING:
    import pandas as pd

# Names under which the server never takes a column of whole numbers for a unit.
_PEOPLE = re.compile(r"(participant|subject|subj|sub)(_?id)?", re.IGNORECASE)
_STIMULI = re.compile(r"(stimulus|stim|image|img|item)[ _]?(id|name|file)?", re.IGNORECASE)
_DESIGN = re.compile(r"(stimulus|image|condition|cond|run|session|block|fold)(_?id)?", re.I)


def numbers_of(frame: pd.DataFrame) -> NDArray[Any]:
    values = frame.to_numpy()
    # As of nullable columns.
    return frame.to_numpy(float, na_value=np.nan) if values.dtype == object else values


def _is_numeric(labels: Any) -> bool:
    import pandas as pd

    return not pd.isna(pd.to_numeric(np.asarray(labels, object), errors="coerce")).all()


def _ids_level(index: pd.Index[Any]) -> int:
    """Of a MultiIndex such as (category, stimulus), the last level that tells the rows apart."""
    for level in reversed(range(index.nlevels)):
        if index.get_level_values(level).is_unique:
            return level
    raise BadInputError("No level of its index names each stimulus once. Give it one that does.")


def _square(frame: pd.DataFrame) -> Labelled | None:
    rows, columns = frame.index, frame.columns
    stimuli = api.new("Dimension", size=len(frame))
    if rows.nlevels > 1 and columns.nlevels > 1:
        if rows.nlevels != columns.nlevels or set(rows) != set(columns):
            raise BadInputError("Its rows and columns must be the same stimuli.")
        own = _ids_level(rows)
        for level, name in enumerate(rows.names):
            if level != own:
                add_column(
                    stimuli.attributes, name or f"level_{level}", rows.get_level_values(level)
                )
        rows, columns = rows.get_level_values(own), columns.get_level_values(own)
    elif rows.nlevels > 1 or columns.nlevels > 1:
        return None
    if (order := column_order(stimulus_ids(rows), stimulus_ids(columns))) is None:
        if len(rows) != len(columns) or not (only_counts(rows) or only_counts(columns)):
            return None
        rows = columns if only_counts(rows) else rows  # Only one side has labels.
    stimuli.labels.extend([] if only_counts(rows) else stimulus_ids(rows))
    return Labelled(reordered(numbers_of(frame), order), [pair_dimension(stimuli)])


def _check_stay_labels(codes: list[str]) -> None:
    """In a CSV file, only its name keeps a column of numbers from being a unit."""
    if odd := [name for name in codes if not (_PEOPLE.fullmatch(name) or _DESIGN.fullmatch(name))]:
        raise BadInputError(
            f"The numbers in {odd} would be taken for units. Leave them out, or make them words, "
            "or give a DataArray with them as coordinates."
        )


def _features(frame: pd.DataFrame) -> Labelled | None:
    index = frame.index
    is_unit = np.array([dtype.kind in "fiub" for dtype in frame.dtypes], bool)
    units = frame if is_unit.all() else frame.loc[:, is_unit]
    kinds = {dtype.kind.replace("u", "i") for dtype in set(units.dtypes)}
    labels: list[tuple[str, Any]] = [(text_of(n), own) for n, own in frame.loc[:, ~is_unit].items()]
    ids: list[str] = []
    codes = [name for name, own in labels if own.dtype == "category" and _is_numeric(own)]
    is_repeated = not index.is_unique and index.name is not None
    if index.nlevels > 1 or is_repeated:
        levels = [
            (text_of(name) or f"level_{level}", index.get_level_values(level))
            for level, name in enumerate(index.names)
        ]
        codes += [name for name, own in levels if index.nlevels > 1 and _is_numeric(own)]
        labels = [*levels, *labels]
        naming = [own for name, own in levels if own.is_unique and _STIMULI.fullmatch(name)]
        ids = stimulus_ids(naming[0]) if len(naming) == 1 else []
    elif not numbers_rows(index) or (index.is_unique and not labels and not only_counts(index)):
        ids = stimulus_ids(index)

    # Among words or whole numbers, the server has to find the ids, the runs and the participants.
    is_a_sheet = numbers_rows(index) and not codes and bool(labels or kinds == {"i"})
    if len(kinds) != 1 or is_a_sheet or any(_PEOPLE.fullmatch(name) for name, _ in labels):
        _check_stay_labels(codes)
        return None
    rows = api.new("Dimension", name="stimulus", size=len(frame), labels=ids)
    for name, values in labels:
        add_column(rows.attributes, name, values)
    if others := [name for name, _ in labels if not (ids and _STIMULI.fullmatch(name))]:
        names = ", ".join(f'"{name}"' for name in others)
        warn(f"These are attributes of the rows, and neither units nor ids: {names}.")
    columns = api.new("Dimension", name="unit", size=units.shape[1])
    if not only_counts(units.columns) and units.columns.is_unique:
        columns.labels.extend(map(text_of, units.columns))
    return Labelled(as_floats(numbers_of(units)), [rows, columns])


def from_frame(frame: pd.DataFrame, content: str) -> Labelled | None:
    """None if the server has to read it as it would a CSV file."""
    if content in ("features", "latents"):
        return _features(frame.infer_objects())
    are_numbers = all(dtype.kind in "fiub" for dtype in set(frame.dtypes))
    return _square(frame) if content == "rdms" and are_numbers else None


def csv_file(frame: pd.DataFrame, content: str) -> memoryview:
    if frame.columns.nlevels > 1:
        raise BadInputError("Its columns have several levels. Give each column one name.")
    # Single precision would be written with too few digits to read back the same.
    short = [
        name for name, dtype in frame.dtypes.items() if dtype.kind == "f" and dtype.itemsize < 8
    ]
    frame = frame.astype(dict.fromkeys(short, float))
    # What a filter, a shuffle or a concatenation leaves of pandas' own index is no data.
    is_left_over = numbers_rows(frame.index) and (
        not frame.index.is_unique or (content == "rdms" and frame.shape[0] != frame.shape[1])
    )
    has_index = not (only_counts(frame.index) or is_left_over)
    return memoryview(frame.to_csv(index=has_index, lineterminator="\n").encode())
