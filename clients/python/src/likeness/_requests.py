"""A job's request, from a method's arguments. Defaults and limits are the server's."""

from __future__ import annotations

import numbers
import os
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np

from likeness._api import Field, Message, api
from likeness._arguments import is_a
from likeness._columns import text_of
from likeness._connection import Connection
from likeness._errors import BadInputError
from likeness._files import list_files, no_such_file
from likeness._inputs import Inputs, blaming
from likeness._upload import Uploads


def _plain_value(field: Field, value: object) -> object:
    if field.enum_type:
        choices = api.choices(field)
        if (word := str(value).lower().replace("_", "-")) not in choices:
            raise ValueError(f"{value!r} is none of {', '.join(map(repr, choices))}.")
        return choices[word]
    if isinstance(value, np.generic):
        value = value.item()
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    # Such as a condition's code, or a column's number.
    return text_of(value) if is_number and field.type == field.TYPE_STRING else value


def _set_plain(request: Message, field: Field, value: Any) -> None:
    try:
        if not api.is_repeated(field):
            setattr(request, field.name, _plain_value(field, value))
        elif isinstance(value, Mapping | Set):
            raise TypeError("Give one value, or a list of them.")
        else:
            is_several = isinstance(value, Iterable) and not isinstance(value, str)
            values = value if is_several else [value]
            getattr(request, field.name).extend([_plain_value(field, each) for each in values])
    except (TypeError, ValueError) as error:
        raise BadInputError(f"{field.name}: {error}", field.name) from None


def _add_study(connection: Connection, request: Message, given: Any, uploads: Uploads) -> None:
    study = Path(os.path.abspath(os.path.expanduser(given)))
    if not study.is_file():
        raise no_such_file(os.fspath(given))
    try:
        request.study = study.read_bytes().decode()
    except UnicodeDecodeError:
        raise BadInputError(f"{study} is not UTF-8 text. Save it as such.") from None
    request.file_name = study.name
    needs = connection.call(
        "CheckStudy", study=request.study, file_name=study.name, despite_mistakes=request.check
    )
    for word in needs.paths:
        # Any other word is a stored name or a model's id.
        if word and os.path.lexists(path := os.path.abspath(study.parent / word)):
            uploads.add_files(request.uploads.add(path=word).files, list_files([Path(path)], True))


def _holds_codes(arguments: dict[str, Any]) -> bool:
    """True if the attribute is a Categorical without an order, whose numbers are no amounts."""
    stimuli: Any = arguments.get("stimuli")
    if is_a(stimuli, "pandas", "DataFrame"):
        stimuli = stimuli.get(arguments["attribute"])
    dtype = getattr(stimuli, "dtype", None)
    return getattr(dtype, "ordered", None) is False


def prepare(
    connection: Connection, command: str, arguments: dict[str, object]
) -> tuple[Message, list[str]]:
    """The request, with its data on the server, and the notes from importing that data."""
    descriptor = api.jobs[command].input_type
    request = api.class_of(descriptor)()
    given = {name: value for name, value in arguments.items() if value is not None}
    inputs = Inputs(connection, request)
    study = given.pop("study", "")
    if "attribute" in given and command == "rdm" and _holds_codes(given):
        given.setdefault("categorical", True)
    fields = [descriptor.fields_by_name[name] for name in given]
    # How data is read may depend on the plain fields.
    for field in sorted(fields, key=lambda field: field.message_type is not None):
        if field.message_type is None:
            _set_plain(request, field, given[field.name])
        elif field.message_type.name == "File":
            with blaming(field.name):
                inputs.add_files(given[field.name])
        else:
            inputs.add(field, given[field.name])
    if command == "run":
        with blaming("study"):
            _add_study(connection, request, study, inputs.uploads)
    return request, inputs.send()
