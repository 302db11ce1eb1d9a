"""Protobuf's length-delimited fields, for data that its own classes would copy several times."""

from __future__ import annotations


def field(number: int, payload: bytes | memoryview) -> bytes:
    head, size = bytearray([number << 3 | 2]), len(payload)
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    head.append(size)
    return b"".join((head, payload))


def fields_of(message: bytes) -> dict[int, memoryview]:
    """For a message whose fields are all length-delimited, with numbers below 16."""
    fields, at = {}, 0
    while at < len(message):
        number, size, shift = message[at] >> 3, 0, 0
        while True:
            at += 1
            size |= (message[at] & 0x7F) << shift
            shift += 7
            if message[at] < 0x80:
                break
        fields[number] = memoryview(message)[at + 1 : at + 1 + size]
        at += 1 + size
    return fields
