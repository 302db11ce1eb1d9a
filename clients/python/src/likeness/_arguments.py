"""What an argument is: a path, a name, one piece of data or several, and what to call it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, KeysView, Mapping, Sequence, Sized, ValuesView
from typing import Any

import numpy as np

from likeness._columns import numbers_rows, text_of
from likeness._eeg_files import is_eeg_file
from likeness._errors import BadInputError
from likeness._files import LocalPath, behind_folders, choose_distinct, path_or_name
from likeness._results import Output, Result

EEG = ("recording", "epochs")
VECTORS = ("features", "latents")


def is_a(value: object, module: str, *names: str) -> bool:
    """Imports nothing: there can be no object of a module that has not been loaded."""
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in names)


def is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def names_files(values: Any) -> bool:
    """Tells paths from ids, texts or labels."""
    return any(
        isinstance(each, os.PathLike)
        or (isinstance(each, str) and "." in each and os.path.isfile(os.path.expanduser(each)))
        for each in values
    )


def is_one_array(value: object) -> bool:
    """True of numbers in lists, however deep."""
    first: Any = value
    while isinstance(first, list | tuple | range) and first:
        first = first[0]
    return isinstance(first, int | float | np.number | np.bool_)


def resolved(value: object) -> Any:
    """A word becomes a LocalPath or stays a name, and whatever can only be iterated a list."""
    if isinstance(value, str | os.PathLike):
        return path_or_name(value)
    # MNE's Epochs are an iterator too.
    if isinstance(value, Iterator) and not isinstance(value, Sized):
        return [*value]
    return [*value] if isinstance(value, KeysView | ValuesView) else value


def _plain_stimuli(value: Any) -> Any:
    if is_a(value, "pandas", "Series") and not numbers_rows(value.index):
        if not value.index.is_unique:
            twice = value.index[value.index.duplicated()][0]
            raise BadInputError(f'Its index has "{text_of(twice)}" twice. Give each stimulus once.')
        return value.to_dict() if value.name is None or names_files(value) else value.to_frame()
    return np.asarray(value, object).tolist() if getattr(value, "ndim", 0) == 1 else value


def _stacked(value: Any, content: str) -> Any:
    """A vector for each stimulus, in a list or by id, as one array."""
    rows = [*value.values()] if isinstance(value, Mapping) else value
    if not rows or not all(hasattr(row, "ndim") or is_one_array(row) for row in rows):
        return value
    if all(is_a(row, "pandas", "Series") for row in rows):  # Their units are joined by label.
        import pandas as pd

        frame = pd.DataFrame(rows).astype(float)
        return frame.set_axis(pd.Index([*value], name="id")) if rows is not value else frame
    shapes = {np.shape(row) for row in rows}
    if len(shapes) > 1 or np.ndim(rows[0]) > (2 if content == "latents" else 1):
        raise BadInputError(
            f"Give a vector of one length for each stimulus, not arrays of {sorted(shapes)[:3]}. "
            "For several participants, give a DataArray [participant, stimulus, unit]."
        )
    values = np.ma.stack([np.ma.asarray(row) for row in rows])
    if rows is value:
        return values
    import xarray as xr

    dimensions = ("stimulus", "row")[: max(values.ndim - 1, 1)] + ("unit",) * (values.ndim > 1)
    return xr.DataArray(values, {"stimulus": np.array([*value], object)}, dimensions)


def simplified(value: object, content: str) -> Any:
    """One input, with the many ways to hold the same thing brought to one."""
    value = resolved(value)
    if content == "stimuli":
        return _plain_stimuli(value)
    is_several = isinstance(value, Mapping) or (is_list(value) and not is_one_array(value))
    return _stacked(value, content) if content in VECTORS and is_several else value


def _own_name(value: Any) -> str:
    is_array = is_a(value, "xarray", "DataArray")
    if is_array and "participant" in value.coords and value["participant"].ndim == 0:
        return text_of(value["participant"].item())
    return text_of(value.name) if is_array or is_a(value, "pandas", "Series") else ""


def label_choices(value: object, fallback: str) -> list[str]:
    """What to call an input, with longer labels in case another has the same."""
    if isinstance(value, LocalPath):
        path, variable = value.path, value.variable and f":{value.variable}"
        stem = path.stem if path.is_file() else path.name
        return [stem, *behind_folders(path, stem + variable, path.name + variable)]
    if isinstance(value, Result) and "" in value:
        value = value[""]
    if isinstance(value, Output):
        return [value.stored_name or value.name or fallback]
    return [value if isinstance(value, str) else _own_name(value) or fallback]


def _needs_the_others(member: object, content: str) -> bool:
    """Only beside the others does an EEG file's name tell a run from a participant, and is a
    matrix one participant's map and not the time courses of several."""
    if isinstance(member, LocalPath):
        return member.path.is_file() if content == "maps" else is_eeg_file(member.path)
    names_its_axes = isinstance(member, str | Result | Output) or is_a(
        member, "xarray", "DataArray"
    )
    return content == "maps" and not names_its_axes


def members_of(value: Any, content: str, word: str) -> tuple[list[Any], list[str]]:
    """The inputs for a field that takes several, and their labels."""
    if isinstance(value, Result) and "" not in value:
        return [value[name] for name in value], list(value)
    is_named = isinstance(value, Mapping)
    if not is_named and (not is_list(value) or is_one_array(value)):
        return [value], label_choices(value, "1" if content in EEG else word)[:1]
    members = [*map(resolved, value.values() if is_named else value)]
    may_join = len(members) > 1 and (content == "maps" or (content in EEG and not is_named))
    if may_join and all(_needs_the_others(each, content) for each in members):
        return [dict(zip(value, members, strict=True)) if is_named else members], [word]
    if is_named:
        return members, [*map(text_of, value)]
    # People are numbered alike in every argument, so that a paired test can join them.
    start = "" if content in (*EEG, "maps") else f"{word} "
    choices = [label_choices(each, f"{start}{i}") for i, each in enumerate(members, 1)]
    return members, choose_distinct(choices)
