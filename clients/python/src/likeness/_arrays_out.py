"""An Array of the server's as a DataArray."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from likeness import _wire
from likeness._api import Message, api
from likeness._columns import values_of
from likeness._connection import Channel, Connection
from likeness._errors import LikenessError

if TYPE_CHECKING:
    import xarray as xr

PAIR = "pair"
SQUARE = ("stimulus_a", "stimulus_b")
_CONTENT = 2  # The field of ReadArrayResponse.


def read_elements(connection: Connection, array: Message, digest: str) -> NDArray[Any]:
    dtype = "<f4" if api.spelling(array, "element_type") == "float32" else "<f8"
    shape = [dimension.size for dimension in array.dimensions]
    if not array.chunks:
        return np.array(array.values, dtype).reshape(shape)
    elements = np.empty(shape, dtype)
    raw = elements.reshape(-1).view(np.uint8)

    def receive(channel: Channel) -> None:
        done = 0
        with connection.progress() as progress:
            request = api.request("ReadArray", array={"digest": digest})
            for message in channel.receive("ReadArray", request):
                content = np.frombuffer(_wire.fields_of(message).get(_CONTENT, b""), np.uint8)
                raw[done : done + content.size] = content
                done += content.size
                progress.show("Downloading", done, raw.size)
        if done != raw.size:
            raise LikenessError(f"The server sent {done} of the array's {raw.size} bytes.")

    connection.retry(receive)
    return elements


def stimuli_for_pairs(pairs: int) -> int:
    return (1 + math.isqrt(1 + 8 * pairs)) // 2


def to_square(pairs: NDArray[Any]) -> NDArray[Any]:
    count = stimuli_for_pairs(pairs.shape[-1])
    square = np.zeros((*pairs.shape[:-1], count, count), pairs.dtype)
    start = 0
    for row in range(count - 1):
        own = pairs[..., start : start + count - 1 - row]
        square[..., row, row + 1 :] = square[..., row + 1 :, row] = own
        start += count - 1 - row
    return square


def _pair_coordinates(ids: list[str]) -> xr.Coordinates:
    import pandas as pd
    import xarray as xr

    places = np.arange(len(ids), dtype=np.min_scalar_type(-len(ids)))
    codes: Any = [
        np.repeat(places, places[::-1]),
        np.concatenate([places[row + 1 :] for row in range(len(ids))]),
    ]
    index = pd.MultiIndex([ids, ids], codes, names=SQUARE, verify_integrity=False)
    return xr.Coordinates.from_pandas_multiindex(index, PAIR)


def label(elements: NDArray[Any], array: Message) -> xr.DataArray:
    """With one axis more than the array has, `elements` holds its RDMs as square matrices."""
    import xarray as xr

    dimensions = list(array.dimensions)
    names = [dimension.name for dimension in dimensions]
    is_square = elements.ndim > len(names)
    if is_square:
        names[-1:] = SQUARE
        dimensions.append(dimensions[-1])
    coordinates: dict[str, Any] = {}
    attributes: dict[str, Any] = {}
    pairs = None
    for name, dimension in zip(names, dimensions, strict=True):
        timing, origin = dimension.timing, dimension.origin
        if name == PAIR:
            pairs = _pair_coordinates(dimension.labels[:]) if dimension.labels else None
            continue
        if dimension.labels:
            coordinates[name] = np.array(dimension.labels[:], object)
        elif timing.rate > 0:
            # Counted in samples first, so that 0 s or 0.1 s can be selected exactly.
            first = round(timing.start * timing.rate, 9)
            times = (first + np.arange(dimension.size)) / timing.rate
            coordinates[name] = (name, times, {"units": "s", "rate": timing.rate})
        if timing.runs:
            attributes["runs"] = len(timing.runs)
        if dimension.HasField("origin"):
            attributes |= {
                f"origin_{field.name}": value if isinstance(value, str) else list(value)
                for field, value in origin.ListFields()
            }
        for column in dimension.attributes:
            own = column.name + (name[-2:] if is_square and name in SQUARE else "")
            while own in coordinates or own in names or own in SQUARE:
                own = f"{name}_{own}"
            coordinates[own] = (name, values_of(column))
    labelled = xr.DataArray(elements, coordinates, names, attrs=attributes)
    return labelled if pairs is None else labelled.assign_coords(pairs)
