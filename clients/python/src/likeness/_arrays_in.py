"""DataArrays as the server's Arrays. Whatever has labels is placed by them."""

from __future__ import annotations

import dataclasses
import re
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from likeness._api import Message, api
from likeness._arrays_out import PAIR, SQUARE, stimuli_for_pairs, to_square
from likeness._columns import add_column, stimulus_ids, text_of
from likeness._errors import BadInputError

if TYPE_CHECKING:
    import xarray as xr

_TIMES = ("time", "train", "test")
_PER_SECOND = {"s": 1, "sec": 1, "second": 1, "seconds": 1, "ms": 1000, "milliseconds": 1000}
_SCALED_UNIT = re.compile(r"[munpfµμ][VT](/c?m)?|(milli|micro|nano|pico|femto).*")
_ORDERS: dict[str, tuple[Any, ...]] = {
    "epochs": ("trial", "channel", "time"),
    "recording": ("channel", "time"),
    "rdms": ("participant", ..., *_TIMES, PAIR, *SQUARE),
    "maps": ("participant", ..., *_TIMES),
}


@dataclasses.dataclass
class Labelled:
    elements: NDArray[Any]  # A pair dimension stands for the last two axes.
    dimensions: list[Message]


def as_floats(values: Any) -> NDArray[Any]:
    """In the type that an Array holds. Nothing is copied if they have it already."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise BadInputError(f"It holds values of the type {array.dtype}. Give real numbers.")
    is_single = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    return np.asarray(array, "<f4" if is_single else "<f8")


def _fill_timing(timing: Message, coordinate: xr.DataArray) -> None:
    times = coordinate.to_numpy()
    if times.dtype.kind == "m":
        times = times / np.timedelta64(1, "s")
    elif (unit := coordinate.attrs.get("units", "s")) in _PER_SECOND:
        times = times.astype(float) / _PER_SECOND[unit]
    else:
        raise BadInputError(f'Its coordinate "{coordinate.name}" is in "{unit}". Give s or ms.')
    timing.start = times[0]
    if len(times) == 1:
        timing.rate = coordinate.attrs.get("rate", 0)
        return
    step = (times[-1] - times[0]) / (len(times) - 1)
    if not (np.abs(times - times[0] - step * np.arange(len(times))) < 0.3 * step).all():
        raise BadInputError(f'Its coordinate "{coordinate.name}" must rise evenly, in seconds.')
    timing.rate = float(f"{1 / step:.10g}")


def _dimension(array: xr.DataArray, axis: Any, name: str) -> Message:
    """Its own coordinate gives the labels or times, and others along it the attributes."""
    dimension = api.new("Dimension", name=name, size=array.sizes[axis])
    for key, coordinate in array.coords.items():
        if coordinate.dims != (axis,):
            continue
        if key != axis:
            own = str(key).removesuffix("_a") if axis == SQUARE[0] else key
            add_column(dimension.attributes, own, coordinate.to_numpy())
        elif name in _TIMES and coordinate.dtype.kind in "fium" and coordinate.size > 0:
            _fill_timing(dimension.timing, coordinate)
        elif (index := coordinate.to_index()).nlevels == 1:
            are_ids = name in ("stimulus", PAIR)
            dimension.labels.extend(stimulus_ids(index) if are_ids else map(text_of, index))
    return dimension


def column_order(rows: list[str], columns: list[str]) -> list[int] | None:
    """Where each row's stimulus stands among the columns. None if they are other stimuli."""
    if sorted(rows) != sorted(columns):
        return None
    places = {stimulus: place for place, stimulus in enumerate(columns)}
    return [places[stimulus] for stimulus in rows]


def reordered(elements: NDArray[Any], order: list[int] | None) -> NDArray[Any]:
    is_in_order = order is None or order == sorted(order)
    return as_floats(elements if is_in_order else np.take(elements, order or [], axis=-1))


def pair_dimension(rows: Message) -> Message:
    rows.name, rows.size = PAIR, rows.size * (rows.size - 1) // 2
    return rows


def _from_pairs(array: xr.DataArray) -> Labelled:
    import pandas as pd

    leading = [_dimension(array, axis, str(axis)) for axis in array.dims[:-1]]
    pairs = as_floats(array)
    if not set(SQUARE) <= array.coords.keys():
        count = stimuli_for_pairs(pairs.shape[-1])
        if count * (count - 1) // 2 != pairs.shape[-1] or PAIR in array.coords:
            raise BadInputError(
                "Its pairs need the coordinates stimulus_a and stimulus_b, or else none, and all "
                "the pairs in the order of SciPy's pdist."
            )
        rows = api.new("Dimension", size=count)
        return Labelled(to_square(pairs), [*leading, pair_dimension(rows)])
    both = np.concatenate([np.asarray(array[name], object) for name in SQUARE])
    codes, ids = pd.factorize(both, use_na_sentinel=False)
    first, second = codes.reshape(2, -1)
    if pd.Index(first * len(ids) + second).has_duplicates:
        raise BadInputError("It has the same pair twice. Give each once.")
    square = np.full((*pairs.shape[:-1], len(ids), len(ids)), np.nan, pairs.dtype)
    # A pair that is given in both orders keeps both values, for the server to compare.
    square[..., second, first] = pairs
    square[..., first, second] = pairs
    rows = api.new("Dimension", size=len(ids), labels=stimulus_ids(ids))
    return Labelled(square, [*leading, pair_dimension(rows)])


def _from_squares(array: xr.DataArray) -> Labelled:
    if array.ndim < 2 or array.shape[-1] != array.shape[-2]:
        raise BadInputError(
            f'RDMs need a dimension "pair", or the stimuli along their last two dimensions. It has '
            f"{dict(array.sizes)}."
        )
    *leading, rows, columns = (
        _dimension(array, axis, PAIR if axis in array.dims[-2:] else str(axis))
        for axis in array.dims
    )
    order = None
    if rows.labels and columns.labels:
        order = column_order(rows.labels[:], columns.labels[:])
        if order is None:
            odd = sorted(set(rows.labels) ^ set(columns.labels))[:5]
            raise BadInputError(f"Its rows and columns must be the same stimuli. See {odd}.")
    stimuli = rows if rows.labels or not columns.labels else columns
    return Labelled(reordered(array.to_numpy(), order), [*leading, pair_dimension(stimuli)])


def _arranged(array: xr.DataArray, content: str) -> tuple[xr.DataArray, list[str]]:
    """Puts the dimensions in the server's order, and gives the names that it knows them by."""
    if content in _ORDERS:
        known = _ORDERS[content]
        if content == "rdms" and not {PAIR, *SQUARE} & set(array.dims):
            known = ("participant", *_TIMES, ...)  # The stimuli have names of the user's.
        order = [name for name in known if name in (..., *array.dims)]
        array = array.transpose(*order if ... in order else [..., *order])
        return array, [str(name) for name in array.dims]
    is_selected = "stimulus" in array.coords and array["stimulus"].ndim == 0
    if is_selected or set(array.dims) <= {"row", "unit"}:
        array = array.expand_dims("stimulus")
    if array.ndim == 1:
        array = array.expand_dims("unit", 1)
    wanted = ["stimulus", "unit"]
    if content == "latents" and array.ndim == 3:
        wanted.insert(1, "row")
    others = [name for name in array.dims if name not in wanted]
    last = [name if name in array.dims else others.pop() for name in reversed(wanted)]
    return array.transpose(*others, *reversed(last)), [*map(str, others), *wanted]


def from_data_array(array: xr.DataArray, content: str) -> Labelled:
    if array.ndim == 0:
        raise BadInputError("It holds one number, not an array.")
    if len(set(array.dims)) < array.ndim:
        raise BadInputError(
            f"Its dimensions {array.dims} must have distinct names, such as {SQUARE}."
        )
    unit = str(array.attrs.get("units"))
    if content in ("epochs", "recording") and _SCALED_UNIT.fullmatch(unit):
        raise BadInputError(f'Its units are "{unit}". Give it in volts or teslas.')
    if content == "recording" and array.attrs.get("runs", 1) != 1:
        raise BadInputError("It joins several runs, whose bounds it lacks. Give the result itself.")
    if content == "rdms":
        array, _ = _arranged(array, content)
        return _from_pairs(array) if PAIR in array.dims else _from_squares(array)
    array, names = _arranged(array, content)
    dimensions = [_dimension(array, *both) for both in zip(array.dims, names, strict=True)]
    origin = {
        field.name: array.attrs[f"origin_{field.name}"]
        for field in api.new("Origin").DESCRIPTOR.fields
        if f"origin_{field.name}" in array.attrs
    }
    if origin and names[-1] == "unit":
        dimensions[-1].origin.CopyFrom(api.new("Origin", **origin))
    return Labelled(as_floats(array), dimensions)
