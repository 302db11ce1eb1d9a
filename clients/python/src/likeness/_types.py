"""What the methods take."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from likeness._results import Output, Result


class ArrayLike(Protocol):
    """Such as NumPy's arrays, pandas' frames and series, and xarray's arrays."""

    def __array__(self) -> Any: ...


class MneData(Protocol):
    """MNE's Epochs or Raw."""

    def get_channel_types(self) -> Any: ...


class RsatoolboxData(Protocol):
    """rsatoolbox's RDMs or Dataset."""

    def to_dict(self) -> Any: ...


PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = (
    PathLike
    | Result
    | Output
    | ArrayLike
    | MneData
    | RsatoolboxData
    | Sequence[Any]
    | Mapping[Any, Any]
)
"""A path, a stored name, an earlier result, data in memory, or a list or dict of those."""
