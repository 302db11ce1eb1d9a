"""The exceptions, and the warning that carries a note."""

from __future__ import annotations

import inspect
import warnings
from pathlib import Path
from typing import Any

import grpc

from likeness._api import Message, api


class LikenessError(Exception):
    """A refusal or a failure.

    Attributes:
        code: The name of the gRPC status, such as "INVALID_ARGUMENT".
        field: The argument at fault, or "".
    """

    code = "UNKNOWN"

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field

    def reword(self, before: str = "", after: str = "") -> None:
        self.args = (f"{before}{self}{after}",)


class BadInputError(LikenessError, ValueError):
    """An argument, or the data that it stands for, cannot be used."""

    code = "INVALID_ARGUMENT"


class NotFoundError(BadInputError, LookupError):
    """There is no such file, stored name, output or job."""

    code = "NOT_FOUND"


class AccessError(LikenessError):
    """The token is missing or invalid, or its role is too low."""


class ResourceError(LikenessError):
    """The disk is full, a quota is reached, or the job needs more than the memory budget."""


class UnavailableError(LikenessError):
    """The server cannot be reached or started, or has stayed busy."""

    code = "UNAVAILABLE"
    retry_delay = 0.0  # In seconds. Above 0 only if the server answered that it is busy.


class CancelledError(LikenessError):
    """The job was cancelled."""


class DeadlineError(LikenessError):
    """The job's timeout has passed."""


class Note(UserWarning):
    """Something that a reader of the result must know, such as data that was left out."""


_CLASSES: dict[str, type[LikenessError]] = {
    "INVALID_ARGUMENT": BadInputError,
    "OUT_OF_RANGE": BadInputError,
    "NOT_FOUND": NotFoundError,
    "UNAUTHENTICATED": AccessError,
    "PERMISSION_DENIED": AccessError,
    "RESOURCE_EXHAUSTED": ResourceError,
    "UNAVAILABLE": UnavailableError,
    "CANCELLED": CancelledError,
    "DEADLINE_EXCEEDED": DeadlineError,
}
_CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}
# gRPC blames the call itself for a proxy's error page, or a stream that was cut on the way.
_SIGNS_OF_A_CUT = ("RST_STREAM", "Stream removed", "http2 header with status")


def _error(code: str, message: str) -> LikenessError:
    error = _CLASSES.get(code, LikenessError)(message)
    error.code = code
    return error


def from_status(status: Message) -> LikenessError:
    """From a google.rpc.Status."""
    error = _error(_CODE_NAMES.get(status.code, "UNKNOWN"), status.message)
    for detail in status.details:
        bad, retry = api.new("google.rpc.BadRequest"), api.new("google.rpc.RetryInfo")
        if detail.Unpack(bad) and bad.field_violations:
            error.field = bad.field_violations[0].field
        elif detail.Unpack(retry) and isinstance(error, UnavailableError):
            error.retry_delay = retry.retry_delay.seconds + retry.retry_delay.nanos / 1e9
    return error


def from_call(call: grpc.RpcError) -> LikenessError:
    trailers: Any = call.trailing_metadata() or ()
    if details := dict(trailers).get("grpc-status-details-bin"):
        return from_status(api.parse("google.rpc.Status", details))
    code, message = call.code().name, call.details() or ""
    was_cut = code == "CANCELLED" or any(sign in message for sign in _SIGNS_OF_A_CUT)
    return _error("UNAVAILABLE" if was_cut else code, message)


def warn(note: str) -> None:
    """Warns at the line of the user's that called the package."""
    level, frame = 1, inspect.currentframe()
    while frame and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        level, frame = level + 1, frame.f_back
    warnings.warn(note, Note, stacklevel=level)
