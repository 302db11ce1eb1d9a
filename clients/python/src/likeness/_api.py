"""The API's messages and methods, from its descriptors.

They stand in a pool of their own, so they suit any version of protobuf and clash with no stubs.
"""

from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Their classes are made at run time.
Message: TypeAlias = Any
Field: TypeAlias = Any
Method: TypeAlias = Any


def _keep_columns_serialised(file: Any) -> None:
    """A Table's columns become bytes, which are the same on the wire. To build and serialise a
    million cells, protobuf takes longer than a tenth of the job that reads them."""
    for message in file.message_type:
        if (file.package, message.name) == ("likeness.v1", "Table"):
            columns = next(field for field in message.field if field.name == "columns")
            columns.type = columns.TYPE_BYTES
            columns.ClearField("type_name")


class Api:
    def __init__(self, serialised: bytes) -> None:
        self._pool: Any = descriptor_pool.DescriptorPool()
        self._repeated: set[str] = set()
        self.methods: dict[str, Method] = {}
        for file in descriptor_pb2.FileDescriptorSet.FromString(serialised).file:
            _keep_columns_serialised(file)
            self._pool.Add(file)
            # A field's descriptor tells this in no way that all versions of protobuf share.
            self._repeated.update(
                f"{file.package}.{message.name}.{field.name}"
                for message in file.message_type
                for field in message.field
                if field.label == field.LABEL_REPEATED
            )
            for service in self._pool.FindFileByName(file.name).services_by_name.values():
                self.methods.update(service.methods_by_name)
        commands = {self._option(each, "job").command: each for each in self.methods.values()}
        self.jobs: dict[str, Method] = {word: each for word, each in commands.items() if word}

    def class_of(self, descriptor: Any) -> Any:
        return message_factory.GetMessageClass(descriptor)

    def new(self, type_name: str, /, **fields: object) -> Message:
        """A message of likeness.v1, or one with that full name."""
        full_name = type_name if "." in type_name else f"likeness.v1.{type_name}"
        return self.class_of(self._pool.FindMessageTypeByName(full_name))(**fields)

    def parse(self, type_name: str, serialised: bytes) -> Message:
        return self.new(type_name).FromString(serialised)

    def request(self, method_name: str, /, **fields: object) -> Message:
        return self.class_of(self.methods[method_name].input_type)(**fields)

    def _option(self, descriptor: Any, name: str) -> Message:
        options = descriptor.GetOptions()
        extension = self._pool.FindExtensionByName(f"likeness.v1.{name}")
        self.class_of(extension.message_type)
        own = self.parse(options.DESCRIPTOR.full_name, options.SerializeToString())
        return own.Extensions[extension]

    def rule(self, field: Field) -> Message:
        return self._option(field, "rule")

    def is_repeated(self, field: Field) -> bool:
        return field.full_name in self._repeated

    def choices(self, field: Field) -> dict[str, int]:
        """An enum field's values as people type them: MEASURE_RHO_A is "rho-a"."""
        unspecified, *values = field.enum_type.values
        prefix = len(unspecified.name) - len("UNSPECIFIED")
        return {value.name[prefix:].lower().replace("_", "-"): value.number for value in values}

    def spelling(self, message: Message, field_name: str) -> str:
        """The value of an enum field, or "" if it is not set."""
        choices = self.choices(message.DESCRIPTOR.fields_by_name[field_name])
        number = getattr(message, field_name)
        return next((word for word, each in choices.items() if each == number), "")


api = Api((Path(__file__).parent / "api.binpb").read_bytes())
