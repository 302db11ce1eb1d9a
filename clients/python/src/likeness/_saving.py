"""Writes outputs as the command line's --out does."""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from pathlib import Path

from likeness._api import Message, api
from likeness._connection import Channel, Connection
from likeness._errors import BadInputError, LikenessError


def _with_suffix(target: Path, suffix: str) -> Path:
    """A name from the server must not lead out of the target."""
    if suffix.startswith("/"):
        parts = suffix[1:].split("/")
        if not any(part in ("", ".", "..") or re.search(r"\\|^[A-Za-z]:", part) for part in parts):
            return target.joinpath(*parts)
    elif re.fullmatch(r"(\.[^/\\]*)?", suffix):
        return Path(f"{target}{suffix}")
    raise LikenessError(f"The server named a file {suffix!r}, which would leave {target}.")


class _Download:
    """Files get their names only when all are complete."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._staged: dict[Path, Path] = {}

    def add(self, request: Message, target: Path) -> None:
        def receive(channel: Channel) -> None:
            begun: set[Path] = set()
            with self._connection.progress() as progress:
                for serialised in channel.receive("Export", request):
                    message = api.parse("ExportResponse", serialised)
                    path = _with_suffix(target, message.suffix)
                    with self._stage(path).open("ab" if path in begun else "wb") as file:
                        file.write(message.content)
                    begun.add(path)
                    progress.show(f"Writing {target.name}")
            if not begun:
                self._stage(target).write_bytes(b"")

        self._connection.retry(receive)

    def _stage(self, target: Path) -> Path:
        if target not in self._staged:
            if target.is_dir():
                raise BadInputError(f"{target} is a folder. Give a file's name.")
            target.parent.mkdir(parents=True, exist_ok=True)
            self._staged[target] = target.with_name(f".likeness-{uuid.uuid4().hex}.part")
        return self._staged[target]

    def commit(self) -> list[Path]:
        return [temporary.replace(target) for target, temporary in self._staged.items()]

    def discard(self) -> None:
        for temporary in self._staged.values():
            temporary.unlink(missing_ok=True)


def _companion_extension(data: Message, extension: str) -> str:
    """That of the main output, unless its format cannot hold this further one."""
    kind, form = data.WhichOneof("kind"), extension.lower()
    is_hdf5 = form in (".h5", ".hdf5")
    if kind == "model" or (data.stimulus_set.images and not form):
        return ""
    if kind in ("table", "stimulus_set"):
        return ".csv" if is_hdf5 or form in (".npy", "") else extension
    names = [dimension.name for dimension in data.array.dimensions]
    fits = names[-1:] == ["pair"] or len(names) == 2 or (len(names) == 1 and not is_hdf5)
    return extension if form == ".mat" or (form and fits) else ".npy"


def _target(output: Message, out: Path, is_folder: bool) -> tuple[Path, str]:
    """Where the output goes, and in which format."""
    data = output.data
    if data.HasField("file"):
        return _with_suffix(out, f"/{data.file.path}"), ""
    stem, extension = (out, "") if is_folder else (out.with_suffix(""), out.suffix)
    if output.name:
        extension = _companion_extension(data, extension)
        out = _with_suffix(stem, f".{output.name}{extension}")
    return out, extension[1:].lower()


def _write(connection: Connection, exports: Sequence[tuple[Message, Path]]) -> list[Path]:
    download = _Download(connection)
    try:
        for request, target in exports:
            download.add(request, target)
        return download.commit()
    finally:
        download.discard()


def save_all(connection: Connection, outputs: Sequence[Message], out: Path) -> list[Path]:
    is_folder = outputs[0].data.HasField("model")
    exports = []
    for output in outputs:
        target, form = _target(output, out, is_folder)
        exports.append((api.request("Export", data={"digest": output.digest}, format=form), target))
    return _write(connection, exports)


def save_one(connection: Connection, output: Message, out: Path, part: str) -> list[Path]:
    form = "" if output.data.WhichOneof("kind") in ("file", "model") else out.suffix[1:].lower()
    request = api.request("Export", data={"digest": output.digest}, format=form, part=part)
    return _write(connection, [(request, out)])
