"""The ways to change one field of a request, from the descriptors alone."""

import copy
import dataclasses
import math
import re
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from tests.support.odd_requests.data import odd_data
from tests.support.server import POOL, message_class

RULE = POOL.FindExtensionByName("likeness.v1.rule")
INTEGER_BITS = {FieldDescriptor.CPPTYPE_INT32: 31, FieldDescriptor.CPPTYPE_INT64: 63}
MANY, MANY_MESSAGES = 100_000, 300
UNKNOWN_WORD = "zzyzx"
# Stored by valid_requests: one of each kind, and arrays of each shape.
STORED = "people first vectors continuous cut courses listed squares rated vit painter sheet.csv"


@dataclasses.dataclass(frozen=True)
class Change:
    path: tuple  # Of fields' descriptors. It passes through the first element of a repeated one.
    words: str
    value: Any  # Or a function that makes it. None clears the field.
    nonsense: bool = False  # It must be refused.
    large: bool = False  # It may be work without end, which must then be cancellable.
    milder: Any = None  # For data on an extreme scale: the same on a usual one.

    def __str__(self):
        return f"{'.'.join(field.name for field in self.path)}: {self.words}"

    def applied_to(self, request):
        part = changed = copy.deepcopy(request)
        for field in self.path[:-1]:
            part = getattr(part, field.name)[0] if field.is_repeated else getattr(part, field.name)
        name = self.path[-1].name
        part.ClearField(name)
        part.MergeFrom(type(part)(**{name: self.value() if callable(self.value) else self.value}))
        return changed


def rule_of(field):
    options = message_class("google.protobuf.FieldOptions")
    return options.FromString(field.GetOptions().SerializeToString()).Extensions[RULE]


def odd_numbers(field):
    rule, bits = rule_of(field), INTEGER_BITS.get(field.cpp_type)
    low = rule.min if rule.HasField("min") else -math.inf
    high = rule.max if rule.HasField("max") else math.inf
    bounds = [bound for bound in (low, high, low - 1, high + 1) if math.isfinite(bound)]
    if bits:
        values = [0, 1, 2, -1, 2**bits - 1, -(2**bits), *map(int, bounds)]
    else:
        values = [0, 1, -1, 5e-324, 1e300, -1e300, math.nan, math.inf, -math.inf, *bounds]
    for value in dict.fromkeys(values):
        sound = math.isfinite(value) and low <= value <= high
        yield str(value), value, {"nonsense": not sound, "large": abs(value) > 50}


def odd_texts(text):
    for odd in ("", " ", "*", ",", "=", UNKNOWN_WORD):
        yield repr(odd), odd, {}
    yield "very long", lambda: "é" * 500_000, {}
    yield "too long", lambda: "x" * 1_000_001, {"nonsense": True}
    yield "with a NUL", f"{text}\0{text}", {"nonsense": True}
    for number in ("nan", "inf", "1e999", "-1", "0", "9" * 30):
        if (odd := re.sub(r"\d+(\.\d+)?", number, text, count=1)) != text:
            yield repr(odd[:40]), odd, {}


def odd_inputs(given, client):
    yield "empty", {}, {"nonsense": True}
    yield "an unknown name", {"name": UNKNOWN_WORD}, {"nonsense": True}
    yield "an unknown digest", {"digest": "0" * 64}, {"nonsense": True}
    for name in STORED.split():
        yield f"the stored {name}", {"name": name}, {}
    if given.HasField("value"):
        yield from odd_data(given, client)


def odd_values(field, value, client):
    """Yields words, a value and more of a Change, for the field or for one of its elements."""
    if field.enum_type:
        for each in field.enum_type.values:
            yield each.name, each.number, {}
        for number in (-1, 2**31 - 1, len(field.enum_type.values)):
            yield str(number), number, {"nonsense": True}
    elif field.message_type:
        is_input = field.message_type.name == "Input"
        yield from odd_inputs(value, client) if is_input else [("empty", {}, {})]
    elif field.type == field.TYPE_BOOL:
        yield str(not value), not value, {}
    elif field.type == field.TYPE_STRING:
        yield from odd_texts(value)
    elif field.type == field.TYPE_BYTES:
        yield from [("one byte", b"\0", {}), ("halved", value[: len(value) // 2], {})]
        yield "very long", lambda: bytes(5 << 20), {}
    else:
        yield from odd_numbers(field)


def changes_of_list(path, values, client):
    field = path[-1]
    if field.message_type:
        first = values[0] if values else message_class(field.message_type.full_name)()
    else:
        first = values[0] if values else UNKNOWN_WORD if field.type == field.TYPE_STRING else 1
    for words, value, more in odd_values(field, first, client):

        def first_of_list(value):
            return lambda: [value() if callable(value) else value, *values[1:]]

        if "milder" in more:
            more |= {"milder": first_of_list(more["milder"])}
        yield Change(path, f"first {words}", first_of_list(value), **more)
    if values:
        yield Change(path, "only the first", values[:1])
        yield Change(path, "all twice", values * 2)
    many = MANY_MESSAGES if field.message_type else MANY
    yield Change(path, "one many times", lambda: [first] * many, large=True)
    if not field.message_type:
        yield Change(path, "too many", lambda: [first] * (MANY + 1), nonsense=True)
    if field.type == field.TYPE_STRING:
        yield Change(path, "many", lambda: [f"{first}{n}" for n in range(many)], large=True)
    elif field.type == field.TYPE_DOUBLE:
        yield Change(path, "many", lambda: [first * n / many for n in range(many)], large=True)


def changes_of(message, client, within=(), into_data=False):
    """Inputs' data is changed as a whole. `into_data` also changes each field that describes it."""
    given = {field.name for field, _ in message.ListFields()}
    for field in message.DESCRIPTOR.fields:
        path, value = (*within, field), getattr(message, field.name)
        if field.name in given:
            yield Change(path, "cleared", None)
        if field.is_repeated:
            yield from changes_of_list(path, list(value), client)
        else:
            for words, odd, more in odd_values(field, value, client):
                yield Change(path, words, odd, **more)
        is_message = field.message_type and field.name in given
        if is_message and (into_data or field.message_type.name != "Input"):
            yield from changes_of(value[0] if field.is_repeated else value, client, path, into_data)
