"""The files of an import, from paths or from data in memory."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from likeness import _objects
from likeness._api import Message, api
from likeness._arguments import EEG, is_a, is_list, is_one_array, names_files, resolved
from likeness._columns import numbers_rows, stimulus_ids, text_of
from likeness._connection import Connection
from likeness._eeg_files import is_eeg_file
from likeness._errors import BadInputError
from likeness._files import LocalPath, find_path, list_files, no_such_file
from likeness._results import Item, Output, Result
from likeness._upload import Blob

_TEXT_OPTIONS = ("layout", "pair_columns", "value_column", "participant_column", "id_column")


def _existing(word: Any) -> LocalPath:
    if isinstance(word, LocalPath):
        return word
    word = os.fspath(word) if isinstance(word, os.PathLike) else text_of(word)
    if found := find_path(word):
        return found
    raise no_such_file(word)


class ImportFiles:
    """Lists an ImportRequest's files, and fills in the options that they settle."""

    def __init__(self, connection: Connection, request: Message) -> None:
        self._connection = connection
        self._request = request
        self._content = api.spelling(request, "content")

    def of(self, value: Any, stem: str) -> list[Blob]:
        """Several arrays or tables are a participant each."""
        blobs = self._of_any(value, stem)
        # The server need not guess how frames were written, as it would if numbers head columns.
        if all(it.path.endswith(".csv") and not isinstance(it.source, Path) for it in blobs):
            self._request.header = "HEADER_YES"
            self._request.separator = "SEPARATOR_COMMA"
            self._request.decimal_mark = "DECIMAL_MARK_POINT"
        return blobs

    def _of_any(self, value: Any, stem: str) -> list[Blob]:
        content = self._content
        if isinstance(value, str):
            raise no_such_file(value)
        if isinstance(value, LocalPath):
            return self._of_paths([value])
        if isinstance(value, Mapping):
            if content == "stimuli":
                are_images = names_files(value.values())
                return self._of_images(value) if are_images else self._of_one(value, stem)
            labels = [*map(text_of, value)]
            if "" in labels or len(set(labels)) < len(labels):
                raise BadInputError(f"Its keys must be distinct, and not empty: {labels[:8]}.")
            members = zip(map(resolved, value.values()), labels, strict=True)
            return [blob for member in members for blob in self._of_one(*member)]
        if not is_list(value) or is_one_array(value) or not value:
            return self._of_one(value, stem)
        are_words = content in ("stimuli", "table") and isinstance(value[0], str | bytes | None)
        if are_words and not names_files(value):
            return self._of_one(value, stem)  # Ids, texts or labels.
        if are_words or all(isinstance(each, LocalPath | str | os.PathLike) for each in value):
            return self._of_paths([*map(_existing, value)])
        return self._of_any(dict(enumerate(value, 1)), stem)

    def _of_images(self, paths: Mapping[object, Any]) -> list[Blob]:
        files = [_existing(each).path for each in paths.values()]
        ids = stimulus_ids(paths)
        return [Blob(own + file.suffix, file) for own, file in zip(ids, files, strict=True)]

    def _of_one(self, value: Any, stem: str) -> list[Blob]:
        content = self._content
        if isinstance(value, LocalPath):
            blobs = self._of_paths([value])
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
        is_frame = is_a(value, "pandas", "DataFrame")
        # Options that tell how to read a text file hold for a frame too.
        as_text = is_frame and any(getattr(self._request, name) for name in _TEXT_OPTIONS)
        whose = self._request.participant or stem
        if not as_text and (array := _objects.labelled_array(value, content, whose)):
            return _objects.npy_with_sidecar(array, stem)
        if is_frame and content in ("features", "stimuli") and not self._request.id_column:
            value = self._with_index_as_ids(value)
        return _objects.plain_files(value, content, stem)

    def _with_index_as_ids(self, frame: Any) -> Any:
        """Otherwise the server would prefer a column with a name such as "label"."""
        index = frame.index
        may_repeat = self._content == "features" and index.name is not None
        if index.nlevels > 1 or numbers_rows(index) or not (index.is_unique or may_repeat):
            return frame
        name = text_of(index.name) or "id"
        while name in map(text_of, frame.columns):
            name += "_"
        self._request.id_column = name
        return frame.rename_axis(name)

    def _of_paths(self, paths: Sequence[LocalPath]) -> list[Blob]:
        request, is_eeg = self._request, self._content in EEG
        variables = {each.variable for each in paths} | {request.variable}
        if len(variables - {""}) > 1:
            raise BadInputError(
                "An import reads the same variable from all its files. Name only one."
            )
        request.variable = max(variables)
        # A model's files do not say where they came from, nor "run1.edf" whose it is.
        first = paths[0].path
        if (is_eeg or self._content == "model") and not request.source:
            request.source = (first.parent if is_eeg and first.suffix else first).name
        return list_files([each.path for each in paths], is_eeg)
