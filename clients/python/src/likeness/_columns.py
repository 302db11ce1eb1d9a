"""Labels and columns, between pandas and the API's messages."""

from __future__ import annotations

import contextlib
import re
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from likeness import _wire
from likeness._api import Message, api

if TYPE_CHECKING:
    import pandas as pd

_IMAGE_ENDING = re.compile(r"\.(jpg|jpeg|jpe|jfif|png|webp|tif|tiff|bmp|gif)$", re.IGNORECASE)
_NAME, _NUMBERS, _TEXTS = 1, 2, 3  # The fields of Column.
_CELLS_IN_CACHE = 8192


def text_of(label: object) -> str:
    """1 and 1.0 are the same label, a missing one is empty, and accents are composed."""
    import pandas as pd

    if isinstance(label, bytes):
        label = label.decode()
    if isinstance(label, str):
        return unicodedata.normalize("NFC", label)
    if label is None or label is pd.NA or label != label:
        return ""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label)


def stimulus_ids(labels: Iterable[object]) -> list[str]:
    """As when ids are read from a file, "01.png" stands for the image with the id "01"."""
    ids = []
    for text in map(text_of, labels):
        stem = _IMAGE_ENDING.sub("", text)
        ids.append(text if stem == text else stem.replace("\\", "/").removeprefix("./"))
    return ids


def are_image_names(labels: Iterable[object]) -> bool:
    return all(isinstance(each, str) and _IMAGE_ENDING.search(each) for each in labels)


def numbers_rows(index: pd.Index[Any]) -> bool:
    """True of the index that pandas makes unasked, and of what is left of it after a filter."""
    return index.name is None and index.dtype.kind in "iu"


def only_counts(index: pd.Index[Any]) -> bool:
    return numbers_rows(index) and np.array_equal(index, np.arange(len(index)))


def _encoded(cells: list[str]) -> bytes | memoryview:
    """As the texts of a Column, with no step in Python for each. Raises TypeError for others."""
    head = f"{_TEXTS << 3 | 2:c}\0"  # The zero stands in for a cell's size.
    # A last head marks the end of the last cell.
    encoded = bytearray(unicodedata.normalize("NFC", f"{head}{head.join(cells)}{head}"), "utf-8")
    view = np.frombuffer(encoded, np.uint8)
    places = (view == 0).nonzero()[0]
    sizes = places[1:] - places[:-1] - len(head)
    if len(sizes) == len(cells) and sizes.max() < 0x80:
        view[places[:-1]] = sizes.astype(np.uint8)
        return view[: -len(head)].data
    fields = {cell: _wire.field(_TEXTS, text_of(cell).encode()) for cell in set(cells)}
    return b"".join(map(fields.__getitem__, cells))


def _in_blocks(cells: NDArray[Any]) -> list[bytes | memoryview]:
    starts = range(0, len(cells), _CELLS_IN_CACHE)
    return [_encoded(cells[start : start + _CELLS_IN_CACHE].tolist()) for start in starts]


def _texts(series: pd.Series[Any]) -> list[bytes | memoryview]:
    import pandas as pd

    if series.dtype == object or getattr(series.dtype, "storage", "") == "python":
        with contextlib.suppress(TypeError):
            return _in_blocks(np.asarray(series))
    try:
        codes, levels = pd.factorize(series)
    except TypeError:  # Cells such as lists.
        codes, levels = pd.factorize(series.map(str, na_action="ignore"))
    # The code of a missing value is -1.
    return _in_blocks(np.array([*map(text_of, levels.tolist()), ""], object)[codes])


def _column(name: object, values: Any) -> bytes:
    """A serialised Column. Numbers stay numbers, unless a double would lose digits."""
    import pandas as pd

    series, named = pd.Series(values, copy=False), _wire.field(_NAME, text_of(name).encode())
    if series.dtype.kind in "fiu":
        numbers = np.ascontiguousarray(series.to_numpy("<f8", na_value=np.nan))
        if series.dtype.kind == "f" or not (np.abs(numbers) >= 2**53).any():
            return named + _wire.field(_NUMBERS, numbers.view(np.uint8).data)
    return b"".join([named, *_texts(series)])


def add_column(attributes: Message, name: object, values: Any) -> None:
    attributes.add().MergeFromString(_column(name, values))


def fill_table(table: Message, frame: pd.DataFrame) -> None:
    """The index becomes a column, unless it is unnamed whole numbers, which count the rows."""
    table.SetInParent()
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None and not numbers_rows(values):
            table.columns.append(_column("index" if "id" in frame.columns else "id", values))
        elif name is not None and name not in frame.columns:
            table.columns.append(_column(name, values))
    for name, column in frame.items():
        table.columns.append(_column(name, column))


def columns_of(table: Message) -> list[Message]:
    return [api.parse("Column", each) for each in table.columns]


def values_of(column: Message) -> NDArray[Any]:
    """Doubles, or texts with None for those that are missing."""
    if column.texts:
        texts = np.array(column.texts[:], object)
        texts[texts == ""] = None
        return texts
    packed = _wire.fields_of(column.SerializeToString()).get(_NUMBERS, b"")
    return np.frombuffer(packed, "<f8").copy()


def frame_of(columns: Iterable[Message]) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame({column.name: values_of(column) for column in columns}, copy=False)
    if descriptions := {each.name: each.description for each in columns if each.description}:
        frame.attrs["descriptions"] = descriptions
    return frame
