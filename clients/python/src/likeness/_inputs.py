"""Turns arguments into a request's Inputs: by name, by digest, by value, or through an import."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from likeness import _objects
from likeness._api import Field, Message, api
from likeness._columns import text_of
from likeness._connection import Connection
from likeness._eeg_files import is_eeg_file
from likeness._errors import BadInputError, LikenessError, NotFoundError, warn
from likeness._files import (
    LocalPath,
    behind_folders,
    choose_distinct,
    find_path,
    list_files,
    no_such_file,
    path_or_name,
)
from likeness._jobs import run_job
from likeness._results import Item, Output, Result
from likeness._upload import Blob, Uploads

_EEG = ("recording", "epochs")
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


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence | Iterator) and not isinstance(value, str | bytes)


def _names_files(value: Sequence[object]) -> bool:
    """Tells a list of paths from one of ids, texts or labels."""
    return any(
        isinstance(each, os.PathLike)
        or (isinstance(each, str) and "." in each and os.path.isfile(each))
        for each in value
    )


def _is_one_array(value: Sequence[object]) -> bool:
    """True of numbers in lists, however deep."""
    first: Any = value
    while isinstance(first, list | tuple | range) and first:
        first = first[0]
    return isinstance(first, int | float | np.number)


def _resolved(value: object) -> Any:
    return path_or_name(value) if isinstance(value, str | os.PathLike) else value


def _label_choices(value: object, fallback: str) -> list[str]:
    if isinstance(value, LocalPath):
        path, variable = value.path, value.variable and f":{value.variable}"
        stem = path.stem if path.is_file() else path.name
        return [stem, *behind_folders(path, stem + variable, path.name + variable)]
    if isinstance(value, Result) and "" in value:
        value = value[""]
    if isinstance(value, Output):
        return [value.stored_name or value.name or fallback]
    return [value if isinstance(value, str) else _objects.own_name(value) or fallback]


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
        value = list(value) if isinstance(value, Iterator) else value
        with blaming(field.name):
            if not api.is_repeated(field):
                value = _resolved(value)
                target.label = _label_choices(value, field.name)[0]
                return self._fill(target, value, content, field.name)
            members, labels = self._members(value, content, rule.flag or field.name)
            for member, label in zip(members, labels, strict=True):
                is_named = isinstance(value, Mapping)
                self._fill(target.add(label=label), member, content, field.name, is_named)

    def _members(self, value: Any, content: str, word: str) -> tuple[list[Any], list[str]]:
        """The values for a field that takes several, and their labels."""
        if isinstance(value, Mapping):
            return [*map(_resolved, value.values())], [*map(text_of, value)]
        if isinstance(value, Result) and "" not in value:
            return [value[name] for name in value], list(value)
        if not _is_list(value) or _is_one_array(value):
            member = _resolved(value)
            return [member], _label_choices(member, "1" if content in _EEG else word)[:1]
        members = [*map(_resolved, value)]

        # Only when seen together do EEG files' names tell runs from participants, and is a matrix
        # one participant's map.
        def joins(member: object) -> bool:
            if not isinstance(member, LocalPath):
                return content == "maps" and isinstance(member, np.ndarray)
            is_map = content == "maps" and member.path.is_file()
            return is_map or (content in _EEG and is_eeg_file(member.path))

        if len(members) > 1 and all(map(joins, members)):
            return [members], [word]
        start = "" if content in _EEG else f"{word} "
        choices = [_label_choices(each, f"{start}{i}") for i, each in enumerate(members, 1)]
        return members, choose_distinct(choices)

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
                self._fill_with_data(target, value, content, field, is_named)

    def _fill_with_data(
        self, target: Message, value: Any, content: str, field: str, is_named: bool
    ) -> None:
        are_files = isinstance(value, LocalPath) or (_is_list(value) and _names_files(value))
        if not are_files and _objects.fill_value(target.value, value, content):
            return
        array = _objects.labelled_array(value, content, target.label)
        # The import checks square matrices, and finds a recording's runs and events.
        if array and content not in ("rdms", "recording"):
            target.value.array.dimensions.extend(array.dimensions)
            is_single = array.elements.itemsize == 4
            target.value.array.element_type = f"ELEMENT_TYPE_FLOAT{32 if is_single else 64}"
            self.uploads.add(target.value.array, [_objects.bytes_of(array.elements)])
            return
        request = api.request("Import", content=api.choices(_IMPORT_FIELDS["content"])[content])
        stem = target.label.replace("/", "_").lstrip(".") or field
        if not array:
            self.add_files(request, value, stem)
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
        if content in _EEG and (is_eeg_format or _objects.is_a(value, "mne.io", "BaseRaw")):
            whose = target.label if is_named else getattr(self._request, "participant", "")
            request.participant = whose or ("" if is_eeg_format else target.label)
        what = str(value.path) if isinstance(value, LocalPath) else target.label
        keeps_order = content == "stimuli" and _is_list(value)
        self._imports.append(_Import(request, target, field, what, keeps_order))

    def add_files(self, request: Message, value: Any, stem: str) -> None:
        """Fills in an ImportRequest's files. Several arrays or tables are a participant each."""
        content = api.spelling(request, "content")
        value = list(value) if isinstance(value, Iterator) else _resolved(value)
        if isinstance(value, str):
            raise no_such_file(value)
        if isinstance(value, LocalPath):
            value = [value]
        if isinstance(value, Mapping) and content != "stimuli":
            members = {text_of(label): _resolved(each) for label, each in value.items()}
            blobs = [b for both in members.items() for b in self._files_of(*both, request, content)]
        elif not _is_list(value) or _is_one_array(value) or not value:
            blobs = self._files_of(stem, value, request, content)
        elif (
            content in ("stimuli", "table")
            and isinstance(value[0], str)
            and not _names_files(value)
        ):
            blobs = self._files_of(stem, value, request, content)  # Ids, texts or labels.
        elif all(isinstance(each, LocalPath | str | os.PathLike) for each in value):
            paths = [each if isinstance(each, LocalPath) else _existing(each) for each in value]
            blobs = _list_paths(paths, request, content)
        else:
            return self.add_files(request, dict(enumerate(value, 1)), stem)
        self.uploads.add_files(request.files, blobs)

    def _files_of(self, stem: str, value: Any, request: Message, content: str) -> list[Blob]:
        if isinstance(value, LocalPath):
            blobs = _list_paths([value], request, content)
            if value.path.is_dir() or is_eeg_file(value.path):
                return [Blob(f"{stem}/{each.path}", each.source) for each in blobs]
            return [Blob(stem + each.path[len(value.path.stem) :], each.source) for each in blobs]
        if isinstance(value, str):
            value = Item.get(self._connection, value)
        if isinstance(value, Result | Output):
            is_table = content in (*_objects.TABLES, "stimuli")
            value = (
                value.table if is_table else value.square() if content == "rdms" else value.array
            )
        if array := _objects.labelled_array(value, content, stem):
            return _objects.npy_with_sidecar(array, stem)
        return _objects.plain_files(value, content, stem)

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


def _existing(word: str | os.PathLike[str]) -> LocalPath:
    if found := find_path(os.fspath(word)):
        return found
    raise no_such_file(os.fspath(word))


def _list_paths(paths: Sequence[LocalPath], request: Message, content: str) -> list[Blob]:
    variables = {each.variable for each in paths} | {request.variable}
    if len(variables - {""}) > 1:
        raise BadInputError("An import reads the same variable from all its files. Name only one.")
    request.variable = max(variables)
    # A model's files do not say where they came from, nor "run1.edf" whose it is.
    first = paths[0].path
    if content in (*_EEG, "model") and not request.source:
        request.source = (first.parent if content in _EEG and first.suffix else first).name
    return list_files([each.path for each in paths], content in _EEG)


def _copy_in_order(stimuli: Message, files: Message, data: Message) -> None:
    """A list of images states an order, which the import does not keep."""
    places = {image.path: place for place, image in enumerate(stimuli.images)}
    order = [places[file.path] for file in files if file.path in places]
    data.stimulus_set.ids.extend(stimuli.ids[place] for place in order)
    data.stimulus_set.images.extend(stimuli.images[place] for place in order)
    for column in stimuli.attributes:
        texts = [column.texts[place] for place in order]
        data.stimulus_set.attributes.add(name=column.name, texts=texts)
