"""Writes the package's descriptors, and a typed method for each job.

Usage: python generate.py DESCRIPTOR_SET
"""

import keyword
import runpy
import sys
import textwrap
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet

PACKAGE = Path(__file__).parent / "src/likeness"

HEAD = '''"""Generated from the protos by generate.py."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import TYPE_CHECKING, Generic, Literal, TypeVar

if TYPE_CHECKING:
    from likeness._types import Data, PathLike

T = TypeVar("T")


class Commands(abc.ABC, Generic[T]):
    """A method for each job. An option that is left out gets the server's default."""

    @abc.abstractmethod
    def _job(self, command: str, arguments: dict[str, object]) -> T: ...
'''

PLAIN_TYPES = {
    FieldDescriptor.CPPTYPE_BOOL: "bool",
    FieldDescriptor.CPPTYPE_DOUBLE: "float",
    FieldDescriptor.CPPTYPE_FLOAT: "float",
    FieldDescriptor.CPPTYPE_INT32: "int",
    FieldDescriptor.CPPTYPE_INT64: "int",
    FieldDescriptor.CPPTYPE_UINT32: "int",
    FieldDescriptor.CPPTYPE_UINT64: "int",
    FieldDescriptor.CPPTYPE_STRING: "str",
}
# The client reads the study file itself, and fills these in.
STUDY = "likeness.v1.RunStudyRequest"
HIDDEN = {f"{STUDY}.file_name", f"{STUDY}.uploads"}


def comments_of(descriptors: Any) -> dict[str, str]:
    """The comment before each method and each field of a top-level message, by full name."""
    comments = {}
    for file in descriptors.file:
        for place in file.source_code_info.location:
            # The numbers are those of the fields of descriptor.proto.
            match tuple(place.path):
                case (4, outer, 2, inner):
                    names = file.message_type[outer], file.message_type[outer].field[inner]
                case (6, outer, 2, inner):
                    names = file.service[outer], file.service[outer].method[inner]
                case _:
                    continue
            name = ".".join([file.package, *(each.name for each in names)])
            comments[name] = " ".join(place.leading_comments.split())
    comments[f"{STUDY}.study"] = "The path of the study file. The files that it names are sent too."
    return comments


def identifier(word: str) -> str:
    name = word.replace("-", "_")
    return name + "_" * keyword.iskeyword(name)


class Writer:
    def __init__(self, api: Any, comments: dict[str, str]) -> None:
        self.api = api
        self.comments = comments

    def type_of(self, field: Any) -> str:
        if field.full_name == f"{STUDY}.study":
            return "PathLike"
        if field.message_type:
            return "Data"
        if field.enum_type:
            one = f"Literal{list(self.api.choices(field))!r}"
        else:
            one = PLAIN_TYPES[field.cpp_type]
        return f"{one} | Sequence[{one}]" if self.api.is_repeated(field) else one

    def parameter(self, field: Any) -> str:
        optional = "" if self.api.rule(field).required else " | None = None"
        return f"{identifier(field.name)}: {self.type_of(field)}{optional}"

    def describe(self, field: Any) -> str:
        default = self.api.rule(field).default_value
        text = f"{identifier(field.name)}: {self.comments[field.full_name]}"
        return text + (f" By default {default}." if default else "")

    def method(self, command: str, method: Any) -> str:
        fields = [
            field
            for field in method.input_type.fields
            if field.name != "request_id" and field.full_name not in HIDDEN
        ]
        fields.sort(key=lambda field: field.name in ("name", "timeout"))
        # The first field, and the required ones that follow required ones, need no keyword.
        count = 1
        while count < len(fields) and all(self.api.rule(f).required for f in fields[: count + 1]):
            count += 1
        parameters = ["self", *map(self.parameter, fields)]
        parameters.insert(1 + count, "*")
        lines = [*textwrap.wrap(self.comments[method.full_name], 88), "", "Args:"]
        for field in fields:
            lines += textwrap.wrap(self.describe(field), 88, **HANGING)
        doc = "\n".join(lines).replace("\\", "\\\\").replace('"""', "'''")
        arguments = ", ".join(f"{field.name!r}: {identifier(field.name)}" for field in fields)
        body = f'"""{doc}\n"""\nreturn self._job({command!r}, {{{arguments}}})\n'
        signature = "".join(f"    {each},\n" for each in parameters)
        return f"\ndef {identifier(command)}(\n{signature}) -> T:\n{textwrap.indent(body, '    ')}"


HANGING: dict[str, Any] = {"initial_indent": " " * 4, "subsequent_indent": " " * 8}


def generate(serialised: bytes) -> None:
    descriptors = FileDescriptorSet.FromString(serialised)
    comments = comments_of(descriptors)
    for file in descriptors.file:
        file.ClearField("source_code_info")
    (PACKAGE / "api.binpb").write_bytes(descriptors.SerializeToString())
    # The package itself cannot be imported yet.
    api = runpy.run_path(str(PACKAGE / "_api.py"))["api"]
    writer = Writer(api, comments)
    methods = "".join(writer.method(*job) for job in sorted(api.jobs.items()))
    (PACKAGE / "_commands.py").write_text(HEAD + textwrap.indent(methods, "    "), encoding="utf-8")


if __name__ == "__main__":
    generate(Path(sys.argv[1]).read_bytes())
