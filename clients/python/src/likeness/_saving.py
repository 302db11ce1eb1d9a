"""Writes outputs as the command line's --out does."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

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
            if target.exists() and str(target.resolve()) in self._connection.photos_read:
                raise BadInputError(f"{target} is a stimulus that was read. Give another folder.")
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
    if kind == "file":
        return PurePosixPath(data.file.path).suffix
    if form.startswith(".mat"):
        return extension
    if kind in ("table", "stimulus_set"):
        return ".csv" if is_hdf5 or form in (".npy", "") else extension
    names = [dimension.name for dimension in data.array.dimensions]
    fits = names[-1:] == ["pair"] or len(names) == 2 or (len(names) == 1 and not is_hdf5)
    return extension if form and fits else ".npy"


def _becomes_folder(output: Message, out: Path) -> bool:
    """Of further sets of images, only those that were made to be seen are copied."""
    if not output.data.stimulus_set.images:
        return bool(output.data.HasField("model"))
    if output.name:
        return bool(output.figure.HasField("contact_sheet"))
    return out.suffix.lower() not in (".csv", ".tsv", ".xlsx")


def _target(output: Message, first: Message, out: Path) -> Path:
    if not output.name:
        return out
    if _becomes_folder(first, out):
        stem, extension = Path(os.path.abspath(out)) if out.name in ("", "..") else out, ""
    else:
        stem, extension = out.with_suffix(""), out.suffix
    own = "" if _becomes_folder(output, out) else _companion_extension(output.data, extension)
    return _with_suffix(stem, f".{output.name}{own}")


def _export(output: Message, target: Path, is_folder: bool, part: str = "") -> tuple[Message, Path]:
    form = "" if is_folder or output.data.HasField("file") else target.suffix[1:].lower()
    return api.request("Export", data={"digest": output.digest}, format=form, part=part), target


def _write(connection: Connection, exports: Sequence[tuple[Message, Path]]) -> list[Path]:
    download = _Download(connection)
    try:
        for request, target in exports:
            download.add(request, target)
        return download.commit()
    finally:
        download.discard()


def save_all(connection: Connection, outputs: Sequence[Message], out: Path) -> list[Path]:
    is_report = all(each.data.HasField("file") for each in outputs)
    exports = [
        _export(each, _with_suffix(out, f"/{each.data.file.path}"), False)
        if is_report
        else _export(each, _target(each, outputs[0], out), _becomes_folder(each, out))
        for each in outputs
    ]
    return _write(connection, exports)


def save_one(connection: Connection, output: Message, out: Path, part: str) -> list[Path]:
    return _write(connection, [_export(output, out, output.data.HasField("model"), part)])
