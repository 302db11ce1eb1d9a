"""Turns arguments into a request's Inputs: by name, by digest, by value, or through an import."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Mapping, Set
from pathlib import PurePosixPath
from typing import Any

from likeness import _objects
from likeness._api import Field, Message, api
from likeness._arguments import (
    EEG,
    is_a,
    is_list,
    label_choices,
    members_of,
    names_files,
    resolved,
    simplified,
)
from likeness._columns import are_image_names
from likeness._connection import Connection
from likeness._eeg_files import is_eeg_file
from likeness._errors import BadInputError, LikenessError, NotFoundError, warn
from likeness._files import LocalPath, no_such_file
from likeness._imports import ImportFiles
from likeness._jobs import run_job
from likeness._results import Item, Output, Result
from likeness._upload import Blob, Uploads

_IMPORT_FIELDS = api.jobs["import"].input_type.fields_by_name


@contextlib.contextmanager
def blaming(field: str, what: str = "") -> Iterator[None]:
    """Ties an error to the argument, and starts its message with `what` if nothing like it does."""
    try:
        yield
    except LikenessError as error:
        if isinstance(error, BadInputError):
            error.field = field
        if what and not str(error).startswith(PurePosixPath(what).name):
            error.reword(f"{what}: ")
        raise


def _entries(value: Any) -> Any:
    return value.values() if isinstance(value, Mapping) else value if is_list(value) else ()


def _lists_ids(value: Any) -> bool:
    """True of ids or images' names in a list, a set or an array, and not of tables' files."""
    is_flat = is_list(value) or isinstance(value, Set) or getattr(value, "ndim", 0) == 1
    if not is_flat or is_a(value, "pandas", "Series") or is_a(value, "xarray", "DataArray"):
        return False
    return are_image_names(value) or not names_files(value)


@dataclasses.dataclass
class _Import:
    request: Message
    input: Message
    field: str
    what: str
    keeps_order: bool = False


class Inputs:
    """Those of one request. Nothing is sent until all have been understood."""

    def __init__(self, connection: Connection, request: Message) -> None:
        self.uploads = Uploads()
        self._connection = connection
        self._request = request
        self._imports: list[_Import] = []
        self._names: list[tuple[str, str]] = []

    def add(self, field: Field, value: Any) -> None:
        rule = api.rule(field)
        content = api.spelling(rule, "content")
        target = getattr(self._request, field.name)
        with blaming(field.name):
            value = resolved(value)
            if not api.is_repeated(field):
                target.label = label_choices(value, field.name)[0]
                return self._fill(target, value, content, field.name)
            if content == "table" and is_list(value) and value and are_image_names(value):
                raise BadInputError(
                    f"{field.name} takes tables. Give a data frame with these images in a column."
                )
            is_named = isinstance(value, Mapping)
            if field.name == "studied" and is_named and any(map(_lists_ids, value.values())):
                raise BadInputError(
                    "studied takes tables, with a row for each stimulus that a participant "
                    "studied. For a dict of participant to ids, give "
                    'pd.Series(studied, name="stimulus").rename_axis("participant").explode().'
                )
            members, labels = members_of(value, content, rule.flag or field.name)
            for member, label in zip(members, labels, strict=True):
                self._fill(target.add(label=label), member, content, field.name, is_named)

    def add_files(self, value: Any) -> None:
        """For the request of an import."""
        content = api.spelling(self._request, "content")
        value = simplified(value, content)
        if content == "stimuli" and names_files(_entries(value)) and len(value) > 1:
            warn("An import puts images in the natural order of their ids, not in the given one.")
        blobs = ImportFiles(self._connection, self._request).of(value, "data")
        self.uploads.add_files(self._request.files, blobs)

    def _fill(
        self, target: Message, value: Any, content: str, field: str, is_named: bool = False
    ) -> None:
        if isinstance(value, Result | Output):
            output = value.main if isinstance(value, Result) else value
            if isinstance(output, Item) and output.resource:
                target.name = output.resource  # It may be another project's.
            else:
                target.digest = output.digest
        elif isinstance(value, str):
            if not is_named and target.label == value:
                target.label = ""  # The server's own is the name without its kind or version.
            setattr(target, "digest" if re.fullmatch("[0-9a-f]{64}", value) else "name", value)
            if target.name and content != "model":
                self._names.append((value, field))
        else:
            with blaming(field, "" if isinstance(value, LocalPath) else target.label):
                self._fill_with_data(target, simplified(value, content), content, field, is_named)

    def _fill_with_data(
        self, target: Message, value: Any, content: str, field: str, is_named: bool
    ) -> None:
        entries = _entries(value) if content in ("stimuli", *_objects.TABLES) else ()
        are_files = isinstance(value, LocalPath) or names_files(entries)
        runs_network = "model" in self._request.DESCRIPTOR.fields_by_name
        if (
            runs_network
            and content == "stimuli"
            and entries
            and not are_files
            and are_image_names(entries)
        ):
            raise no_such_file(next(iter(entries)))  # CLIP would embed the names as texts.
        if not are_files and _objects.fill_value(target.value, value, content):
            return
        array = _objects.labelled_array(value, content, target.label)
        # The import checks square matrices, and finds a recording's runs and events.
        if array and content not in ("rdms", "recording"):
            target.value.array.dimensions.extend(array.dimensions)
            is_single = array.elements.itemsize == 4
            target.value.array.element_type = f"ELEMENT_TYPE_FLOAT{32 if is_single else 64}"
            self.uploads.add(target.value.array, [array.elements])
            return
        request = api.request("Import", content=api.choices(_IMPORT_FIELDS["content"])[content])
        stem = target.label.replace("/", "_").lstrip(".") or field
        if not array:
            blobs = ImportFiles(self._connection, request).of(value, stem)
            self.uploads.add_files(request.files, blobs)
        elif content == "rdms" and len(array.dimensions) == 1:
            # A sidecar would cost two more passes over the matrix, to hash it.
            request.layout = "RDM_LAYOUT_SQUARE"
            if ids := array.dimensions[0].labels:
                request.stimuli.label = target.label
                request.stimuli.value.stimulus_set.ids.extend(ids)
                request.stimuli.value.stimulus_set.attributes.extend(array.dimensions[0].attributes)
            blob = Blob(f"{stem}.npy", _objects.npy_file(array.elements))
            self.uploads.add_files(request.files, [blob])
        else:
            self.uploads.add_files(request.files, _objects.npy_with_sidecar(array, stem))
        is_eeg_format = isinstance(value, LocalPath) and is_eeg_file(value.path)
        if content in EEG and (is_eeg_format or is_a(value, "mne.io", "BaseRaw")):
            whose = target.label if is_named else getattr(self._request, "participant", "")
            request.participant = whose or ("" if is_eeg_format else target.label)
        what = str(value.path) if isinstance(value, LocalPath) else target.label
        keeps_order = content == "stimuli" and bool(entries)
        self._imports.append(_Import(request, target, field, what, keeps_order))

    def send(self) -> list[str]:
        """Uploads and imports what the request needs, and returns the imports' notes."""
        for name, field in self._names:
            try:
                self._connection.call("GetItem", name=name)
            except NotFoundError as error:
                raise NotFoundError(f"{no_such_file(name)} {error}", field) from None
        self.uploads.send(self._connection)
        notes = []
        # The stimuli come first, since they can settle how the other files are laid out.
        for each in sorted(self._imports, key=lambda each: each.field != "stimuli"):
            notes += self._run(each)
        for note in notes:
            warn(note)
        return notes

    def _run(self, job: _Import) -> list[str]:
        content = api.spelling(job.request, "content")
        stimuli = getattr(self._request, "stimuli", None)
        if content in ("rdms", "features") and stimuli and stimuli.WhichOneof("source"):
            job.request.expected_stimuli.CopyFrom(stimuli)
        try:
            with blaming(job.field, job.what):
                result = run_job(self._connection, "import", job.request)
        except BadInputError as error:
            flags = re.findall(r"--([a-z-]+)", str(error).replace("--stimuli", ""))
            if options := [f for f in (f.replace("-", "_") for f in flags) if f in _IMPORT_FIELDS]:
                error.reword(after=f'\nIn Python: import_("{content}", ..., {options[0]}=...).')
            raise
        output = result.outputs[0]
        if job.keeps_order and output.data.stimulus_set.images:
            _copy_in_order(output.data.stimulus_set, job.request.files, job.input.value)
        else:
            job.input.digest = output.digest
        return [
            note if note.startswith(job.input.label) else f"{job.what}: {note}"
            for note in result.notes
        ]


def _copy_in_order(stimuli: Message, files: Message, data: Message) -> None:
    """A list of images states an order, which the import does not keep."""
    places = {image.path: place for place, image in enumerate(stimuli.images)}
    order = [places[file.path] for file in files if file.path in places]
    data.stimulus_set.ids.extend(stimuli.ids[place] for place in order)
    data.stimulus_set.images.extend(stimuli.images[place] for place in order)
    for column in stimuli.attributes:
        texts = [column.texts[place] for place in order]
        data.stimulus_set.attributes.add(name=column.name, texts=texts)
