"""Writes docs/reference from the API's compiled descriptors. `./dev docs` runs it."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import (  # type: ignore[import-untyped]
    descriptor_pb2,
    descriptor_pool,
    message_factory,
)

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "docs/reference"
PACKAGE = "likeness.v1"
BETWEEN_SERVERS = {"task", "worker"}
IN_EVERY_JOB = {"request_id", "timeout"}
BANNER = "<!-- Written by `./dev docs` from the protos. Edit those. -->"
INTRODUCTION = """\
Every RPC and message of `likeness.v1`, but for those between a cluster's own programs.
[The gRPC API](../api.md) tells how to connect, and how jobs, names and errors work.

An RPC with a command is a job. It returns an `Operation` whose response is a
[Result](result.md#result). A step of a [study](../studies.md) takes the same fields, and the
command line has a flag for each: the field's name with hyphens, unless its page gives another. Both
spell an enum's value without its prefix, as `rho-a` for `MEASURE_RHO_A`.

Every job's request also has these fields:

| Field | Type | Meaning |
|---|---|---|
| `request_id` | string | A retry with the same id gets the first try's operation. |
| `timeout` | double | Give the job up this many seconds after it was submitted. |
"""

# The messages of descriptor.proto, whose classes are made at run time.
type Proto = Any


def text(comment: str) -> str:
    """One line of Markdown, in which only code spans have a meaning."""
    pieces = " ".join(comment.split()).split("`")
    pieces[::2] = [re.sub(r"[*<\\]", r"\\\g<0>", piece) for piece in pieces[::2]]
    return "`".join(pieces)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Without the columns that are empty throughout."""
    used = [place for place in range(len(header)) if any(row[place] for row in rows)]
    lines = [[row[place].replace("|", r"\|") for place in used] for row in (header, *rows)]
    head, *body = (f"| {' | '.join(cells)} |" for cells in lines)
    return "\n".join([head, "|---" * len(used) + "|", *body]) if rows else "It has no fields."


def spelling(value: str, enum: str) -> str:
    prefix = re.sub(r"(?<!^)(?=[A-Z])", "_", enum).upper()
    return value.removeprefix(f"{prefix}_").lower().replace("_", "-")


def number(value: float) -> str:
    return f"{value:,.0f}" if value.is_integer() and abs(value) < 1e10 else f"{value:g}"


def limits(rule: Proto) -> str:
    if rule.HasField("min") and rule.HasField("max"):
        return f"{number(rule.min)} to {number(rule.max)}"
    if rule.HasField("min"):
        return f"at least {number(rule.min)}"
    return f"at most {number(rule.max)}" if rule.HasField("max") else ""


def parts(proto: Proto) -> Iterator[tuple[tuple[int, int], Proto]]:
    """The named things that it declares, each with its step in a source location's path."""
    for field, values in proto.ListFields():
        if field.message_type and "name" in field.message_type.fields_by_name:
            yield from (((field.number, index), each) for index, each in enumerate(values))


class Api:
    def __init__(self, descriptors: bytes) -> None:
        self.pool = descriptor_pool.DescriptorPool()
        for file in descriptor_pb2.FileDescriptorSet.FromString(descriptors).file:
            self.pool.Add(file)
        # Read again by the pool's own classes, which know our options.
        file_set = self.pool.FindMessageTypeByName("google.protobuf.FileDescriptorSet")
        files = message_factory.GetMessageClass(file_set).FromString(descriptors).file
        ours = {Path(file.name).stem: file for file in files if file.package == PACKAGE}
        self.files = {page: ours[page] for page in sorted(ours.keys() - BETWEEN_SERVERS)}
        self.declared: dict[str, Proto] = {}
        self.page_of: dict[str, str] = {}
        self.comments: dict[str, str] = {}
        for page, file in self.files.items():
            self.read(page, file)
        # A request's fields stand under its RPC.
        self.rpc_of = {
            method.input_type.removeprefix(f".{PACKAGE}."): name
            for file in self.files.values()
            for name, method in self.methods(file)
        }

    def read(self, page: str, file: Proto) -> None:
        located = {tuple(each.path): each for each in file.source_code_info.location}
        syntax = located[(file.SYNTAX_FIELD_NUMBER,)]
        self.comments[file.name] = text(syntax.leading_comments)
        pending: list[tuple[tuple[int, ...], str, Proto]] = [((), "", file)]
        while pending:
            path, prefix, parent = pending.pop()
            for step, part in parts(parent):
                name, place = prefix + part.name, path + step
                self.declared[name], self.page_of[name] = part, page
                if place in located:  # The oneof of an optional field has no place in the source.
                    self.comments[name] = text(located[place].leading_comments)
                pending.append((place, f"{name}.", part))

    def option(self, proto: Proto, name: str) -> Proto:
        return proto.options.Extensions[self.pool.FindExtensionByName(f"{PACKAGE}.{name}")]

    def spelt(self, enum: str, value: int) -> str:
        values = self.pool.FindEnumTypeByName(f"{PACKAGE}.{enum}").values_by_number
        return spelling(values[value].name, enum)

    def link(self, type_name: str) -> str:
        name = type_name.removeprefix(f".{PACKAGE}.")
        if name not in self.page_of:
            return f"`{name.lstrip('.')}`"
        heading = self.rpc_of.get(name, name)
        return f"[{name}]({self.page_of[heading]}.md#{heading.replace('.', '').lower()})"

    def field_row(self, message: str, field: Proto, of_job: bool) -> list[str]:
        rule = self.option(field, "rule")
        scalar = spelling(field.Type.Name(field.type), "Type")
        kind = self.link(field.type_name) if field.type_name else scalar
        kind += f" of {self.spelt('Content', rule.content)}" if rule.content else ""
        kind = f"repeated {kind}" if field.label == field.LABEL_REPEATED else kind
        if field.HasField("oneof_index") and not field.proto3_optional:
            kind += f", one of `{self.declared[message].oneof_decl[field.oneof_index].name}`"
        name = f"`{field.name}`"
        negation = "no-" if rule.default_value == "true" else ""
        if of_job and (rule.flag or negation):
            name += f" (`--{negation}{(rule.flag or field.name).replace('_', '-')}`)"
        default = f"`{rule.default_value}`" if rule.default_value else "required" * rule.required
        return [name, kind, default, limits(rule), self.comments[f"{message}.{field.name}"]]

    def fields(self, message: str, of_job: bool = False) -> str:
        shown = (f for f in self.declared[message].field if not (of_job and f.name in IN_EVERY_JOB))
        rows = [self.field_row(message, field, of_job) for field in shown]
        return table(["Field", "Type", "Default", "Limits", "Meaning"], rows)

    def values(self, enum: str) -> str:
        rows = [
            [f"`{value.name}`", f"`{spelling(value.name, enum.split('.')[-1])}`", comment]
            for value in self.declared[enum].value
            if (comment := self.comments[f"{enum}.{value.name}"]) or value.number
        ]
        return table(["Value", "Typed", "Meaning"], rows)

    def methods(self, file: Proto) -> Iterator[tuple[str, Proto]]:
        for service in file.service:
            yield from ((f"{service.name}.{method.name}", method) for method in service.method)

    def command(self, method: Proto) -> str:
        """As it is typed, if the RPC is a job."""
        job = self.option(method, "job").command
        group = "models " if job in ("pull", "add", "fine-tune") else ""
        return f"`likeness {group}{re.sub('^faces-', 'faces ', job)}`" if job else ""

    def method_section(self, name: str, method: Proto) -> Iterator[str]:
        command, access = self.option(method, "job").command, self.option(method, "access")
        role = self.spelt("Access", access) if access else "writer" if command else "server-admin"
        request = method.input_type.removeprefix(f".{PACKAGE}.")
        takes = "a stream of " * method.client_streaming + f"`{request.lstrip('.')}`"
        gives = "a stream of " * method.server_streaming + self.link(method.output_type)
        yield f"## {name}"
        yield self.comments[name]
        if command:
            step = "" if command == "run" else f" Step: `{command}`."
            yield f"Command: {self.command(method)}.{step} Role: {role}."
        else:
            yield f"Returns {gives}. Role: {role}."
        yield f"It takes {takes}. {self.comments.get(request, '')}".strip()
        if request in self.declared:
            yield self.fields(request, of_job=bool(command))

    def page(self, page: str) -> Iterator[str]:
        file = self.files[page]
        yield f"# {page}.proto"
        yield f"{self.comments[file.name]} [Source](../../protos/{file.name}), [index](README.md)."
        for name, method in self.methods(file):
            yield from self.method_section(name, method)
        bodies: dict[str, Callable[[str], str]]
        bodies = {"DescriptorProto": self.fields, "EnumDescriptorProto": self.values}
        for name, proto in sorted(self.declared.items()):
            body = bodies.get(proto.DESCRIPTOR.name)
            if body and self.page_of[name] == page and name not in self.rpc_of:
                yield from (f"## {name}", self.comments[name], body(name))

    def index(self) -> Iterator[str]:
        rows = [
            [self.link(name), self.command(method), re.split(r"(?<=\.) ", self.comments[name])[0]]
            for file in self.files.values()
            for name, method in self.methods(file)
        ]
        yield from ("# API reference", INTRODUCTION.strip(), "## RPCs")
        yield table(["RPC", "Command", "What it does"], sorted(rows))
        yield "## Files"
        files = self.files.items()
        rows = [[f"[{page}.proto]({page}.md)", self.comments[file.name]] for page, file in files]
        yield table(["File", "Content"], rows)


def pages() -> dict[str, str]:
    """Each file's name and text."""
    api = Api((ROOT / "build/protos/likeness.binpb").read_bytes())
    sections = {"README": api.index()} | {page: api.page(page) for page in api.files}
    return {
        f"{page}.md": "\n\n".join(filter(None, [BANNER, *paragraphs])) + "\n"
        for page, paragraphs in sections.items()
    }


if __name__ == "__main__":
    written = pages()
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    for file_name, content in written.items():
        (FOLDER / file_name).write_text(content)
