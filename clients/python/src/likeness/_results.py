"""What jobs return, and what the store holds."""

from __future__ import annotations

import dataclasses
import datetime
import functools
import json
import os
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likeness import _arrays_out, _saving
from likeness._api import Message, api
from likeness._columns import columns_of, frame_of
from likeness._connection import Connection
from likeness._errors import BadInputError, NotFoundError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_WIDTH = 96
_MOST_LISTED = 12


def time_of(timestamp: Message) -> datetime.datetime:
    seconds = timestamp.seconds + timestamp.nanos / 1e9
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)


def short_name(resource: str) -> str:
    """NAME, of projects/PROJECT/KIND/NAME."""
    return resource.split("/", 3)[-1]


@dataclasses.dataclass(frozen=True)
class Provenance:
    """How a result came about. In `request`, defaults are filled in and inputs are digests."""

    method: str
    request: dict[str, Any]
    build: str
    device: str
    precision: str
    key: str
    time: datetime.datetime


def _provenance(own: Message) -> Provenance:
    request, time = json.loads(own.request or "{}"), time_of(own.create_time)
    return Provenance(own.method, request, own.build, own.device, own.precision, own.key, time)


class Output:
    """A piece of data on the server. An array is downloaded when it is first asked for.

    Attributes:
        name: Empty for a job's main output.
        title: A heading for people.
        digest: Names the data on the server.
        kind: "table", "array", "stimulus_set", "model" or "file".
        stored_name: Empty unless it is stored under a name.
    """

    def __init__(self, connection: Connection, output: Message) -> None:
        self._connection = connection
        self._output = output
        self.name: str = output.name
        self.title: str = output.title
        self.digest: str = output.digest
        self.kind: str = output.data.WhichOneof("kind")
        self.stored_name = short_name(output.item).partition("@")[0]

    def _refuse(self, wanted: str) -> BadInputError:
        way = {"table": ".table", "stimulus_set": ".table", "array": ".array"}.get(self.kind)
        return BadInputError(f"This is {self._summary()}, not {wanted}. Use {way or '.save()'}.")

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        """A table, or the ids and attributes of stimuli."""
        data = self._output.data
        if self.kind == "stimulus_set":
            frame = frame_of(data.stimulus_set.attributes).rename(columns={"id": "own_id"})
            frame.insert(0, "id", data.stimulus_set.ids[:])
            return frame
        if self.kind != "table":
            raise self._refuse("a table")
        return frame_of(columns_of(data.table))

    def _read(self) -> Any:
        return _arrays_out.read_elements(self._connection, self._output.data.array, self.digest)

    @functools.cached_property
    def array(self) -> xr.DataArray:
        """An array with its labels. RDMs are [..., pair], in the order of SciPy's pdist."""
        if self.kind != "array":
            raise self._refuse("an array")
        return _arrays_out.label(self._read(), self._output.data.array)

    def square(self) -> xr.DataArray:
        """RDMs as [..., stimulus_a, stimulus_b]."""
        array = self._output.data.array
        if not array.dimensions or array.dimensions[-1].name != _arrays_out.PAIR:
            raise self._refuse("RDMs")
        return _arrays_out.label(_arrays_out.to_square(self._read()), array)

    @property
    def events(self) -> pd.DataFrame:
        """A recording's events."""
        dimensions = self._output.data.array.dimensions
        if not dimensions or not dimensions[-1].timing.runs:
            raise self._refuse("a recording")
        return frame_of(columns_of(dimensions[-1].timing.events))

    def _figure_field(self, name: str) -> Any:
        figures = [figure for _, figure in self._output.figure.ListFields()]
        return next((v for f in figures for field, v in f.ListFields() if field.name == name), None)

    @property
    def noise_ceiling(self) -> tuple[float, float] | None:
        """Its lower and upper bounds, if the analysis gives one."""
        lower, upper = self._figure_field("band_lower"), self._figure_field("band_upper")
        return None if lower is None else (lower, upper)

    def save(self, path: str | os.PathLike[str], *, part: str = "") -> list[Path]:
        """Writes this output alone, as `likeness export` does. Returns the files' paths."""
        return _saving.save_one(self._connection, self._output, Path(path).expanduser(), part)

    def _summary(self) -> str:
        data = self._output.data
        if self.kind == "array":
            sizes = ", ".join(f"{each.name} {each.size}" for each in data.array.dimensions)
            return f"an array of {api.spelling(data.array, 'element_type') or 'float64'} [{sizes}]"
        if self.kind == "table":
            columns = columns_of(data.table)
            rows = max((len(each.numbers) + len(each.texts) for each in columns), default=0)
            return f"a table [row {rows}, column {len(columns)}]"
        if self.kind == "stimulus_set":
            return f"a set of {len(data.stimulus_set.ids)} stimuli"
        if self.kind == "model":
            return f"a model from {data.model.source}"
        return f"the file {data.file.path}"

    def __repr__(self) -> str:
        heading = f"{self.title or self.stored_name or 'Data'}: {self._summary()}"
        if self.kind != "table":
            return heading
        shown = self.table[list(self._figure_field("summary_columns") or self.table.columns)]
        rows = shown.to_string(
            index=False, max_rows=2 * _MOST_LISTED, line_width=_WIDTH, float_format="{:.4g}".format
        )
        return f"{heading}\n{rows}"


class Item(Output):
    """Stored data.

    Attributes:
        resource: Its full name and version. Empty for data that was asked for by digest.
        version: From 1.
        provenance: None if no job made it.
    """

    def __init__(self, connection: Connection, item: Message) -> None:
        self.resource: str = item.name and f"{item.name}@{item.version}"
        self.version: int = item.version
        self.provenance = _provenance(item.provenance) if item.HasField("provenance") else None
        output = api.new("Output", data=item.data, digest=item.digest, item=self.resource)
        super().__init__(connection, output)

    @classmethod
    def get(cls, connection: Connection, name: str) -> Item:
        connection = connection.for_name(name)
        return cls(connection, connection.call("GetItem", name=name))


class Result:
    """What a job made. `result["NAME"]` is one of its outputs, and the rest is of the main one.

    Attributes:
        finding: What was found, if the analysis tests something.
        methods: What was done, as a paper would say it.
        notes: What a reader must know, including the notes on reading the inputs.
        cached: Whether it had been stored earlier, so that nothing was computed.
        outputs: By name. The main one's is empty.
    """

    def __init__(
        self, connection: Connection, result: Message, earlier_notes: Sequence[str] = ()
    ) -> None:
        self._connection = connection
        self._result = result
        self.finding: str = result.finding
        self.methods: str = result.methods
        self.notes: list[str] = [*earlier_notes, *result.notes]
        self.cached: bool = result.cached
        self.outputs: dict[str, Output] = {
            each.name: Output(connection, each) for each in result.outputs
        }

    @property
    def provenance(self) -> Provenance:
        return _provenance(self._result.provenance)

    def __getitem__(self, name: str) -> Output:
        if name not in self.outputs:
            wanted = f'output "{name}"' if name else "main output"
            raise NotFoundError(f"This result has no {wanted}. Pick one of {list(self)}.")
        return self.outputs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.outputs)

    @property
    def main(self) -> Output:
        return self[""]

    @property
    def table(self) -> pd.DataFrame:
        """The main output as a data frame."""
        return self.main.table

    @property
    def array(self) -> xr.DataArray:
        """The main output with its labels. RDMs are [..., pair], in the order of SciPy's pdist."""
        return self.main.array

    def square(self) -> xr.DataArray:
        """The main output's RDMs as [..., stimulus_a, stimulus_b]."""
        return self.main.square()

    @property
    def noise_ceiling(self) -> tuple[float, float] | None:
        """Its lower and upper bounds, if the analysis gives one."""
        return self.main.noise_ceiling

    def save(self, path: str | os.PathLike[str]) -> list[Path]:
        """Writes every output as --out does, and returns the files' paths.

        The extension picks the format. A report, images or a model go to a folder.
        """
        return _saving.save_all(self._connection, self._result.outputs, Path(path).expanduser())

    def __repr__(self) -> str:
        parts = [repr(self.main)] if "" in self.outputs else []
        paragraphs = [self.finding, *(f"Note: {note}" for note in self.notes)]
        if others := [name for name in self if name]:
            more = ", ..." if len(others) > _MOST_LISTED else ""
            paragraphs.append(f"Outputs: {', '.join(others[:_MOST_LISTED])}{more}")
        return "\n".join(parts + [textwrap.fill(text, _WIDTH) for text in paragraphs if text])
