"""Sends the chunks that the server lacks, in batches side by side."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from likeness import _wire
from likeness._api import Message, api
from likeness._connection import Channel, Connection
from likeness._errors import LikenessError

_CHUNK_BYTES = 4 << 20
# The server keeps a call's chunks when the call ends, so a break costs at most a batch a lane.
_BATCH_BYTES = 8 << 20
_BATCH_CHUNKS = 1000
_MOST_LANES = 4
_BAND_COLUMNS = 256

# An array stands for its bytes in row-major order, whatever its own is.
Part: TypeAlias = memoryview | NDArray[Any]
Source: TypeAlias = Path | Sequence[Part]


def bytes_of(part: Part) -> memoryview:
    given = rows = np.asarray(part)
    if given.ndim == 2 and not given.flags.c_contiguous:
        # A frame is stored by columns. A band of them at a time stays in the cache.
        rows = np.empty(given.shape, given.dtype)
        for first in range(0, given.shape[1], _BAND_COLUMNS):
            rows[:, first : first + _BAND_COLUMNS] = given[:, first : first + _BAND_COLUMNS]
    return np.ascontiguousarray(rows).reshape(-1).view(np.uint8).data


@dataclasses.dataclass(frozen=True)
class Blob:
    path: str  # What the server calls it.
    source: Source


@dataclasses.dataclass
class _Piece:
    source: Path | Part
    offset: int
    size: int
    digest: str = ""

    def read(self) -> bytes | memoryview:
        if not isinstance(self.source, Path):
            # Only this piece's rows are put in order, so that no second copy of a frame is made.
            row = self.source.nbytes // len(self.source)
            first, skipped = divmod(self.offset, row)
            rows = self.source[first : (self.offset + self.size - 1) // row + 1]
            return bytes_of(rows)[skipped : skipped + self.size]
        with self.source.open("rb") as file:
            file.seek(self.offset)
            content = file.read(self.size)
        if len(content) != self.size:
            raise LikenessError(f"{self.source} changed while it was being read. Try again.")
        return content


def _cut(source: Source) -> list[_Piece]:
    parts: Sequence[Path | Part] = [source] if isinstance(source, Path) else source
    pieces = []
    for part in parts:
        size = part.stat().st_size if isinstance(part, Path) else part.nbytes
        if isinstance(part, np.ndarray) and size > len(part) * _CHUNK_BYTES:
            part = bytes_of(part)  # Each piece would put a whole long row in order.
        for offset in range(0, size, _CHUNK_BYTES):
            pieces.append(_Piece(part, offset, min(_CHUNK_BYTES, size - offset)))
    return pieces


def _store(channel: Channel, batch: list[_Piece]) -> None:
    pending = [(piece, piece.read()) for piece in batch]
    # Through a socket, to send what is in memory costs less than to hash it first.
    if not channel.is_socket or any(isinstance(piece.source, Path) for piece in batch):
        for piece, content in pending:
            piece.digest = hashlib.sha256(content).hexdigest()
        chunks = [{"digest": piece.digest, "size": piece.size} for piece in batch]
        request = api.request("FindMissingChunks", chunks=chunks).SerializeToString()
        missing = {chunk.digest for chunk in channel.call("FindMissingChunks", request).chunks}
        pending = [each for each in pending if each[0].digest in missing]
    if pending:
        stored = channel.call("UploadChunks", (_wire.field(1, content) for _, content in pending))
        for (piece, _), chunk in zip(pending, stored.chunks, strict=True):
            piece.digest = chunk.digest


class _Transfer:
    """Its `run` goes on from where an earlier one failed."""

    def __init__(self, connection: Connection, pieces: list[_Piece]) -> None:
        self._connection = connection
        self._total = sum(piece.size for piece in pieces)
        self._lanes = _MOST_LANES
        self._stored: set[int] = set()
        self._batches: list[list[_Piece]] = [[]]
        self._sizes = [0]
        for piece in pieces:
            if self._sizes[-1] >= _BATCH_BYTES or len(self._batches[-1]) == _BATCH_CHUNKS:
                self._batches.append([])
                self._sizes.append(0)
            self._batches[-1].append(piece)
            self._sizes[-1] += piece.size

    def done(self) -> int:
        return sum(self._sizes[index] for index in self._stored.copy())

    def run(self, channel: Channel) -> None:
        def store(index: int) -> None:
            _store(channel, self._batches[index])
            self._stored.add(index)

        left = [index for index in range(len(self._batches)) if index not in self._stored]
        if len(left) == 1:
            return store(left[0])
        lanes = ThreadPoolExecutor(self._lanes)
        # A busy server, or a slow line, may manage fewer calls at a time.
        self._lanes = max(1, self._lanes // 2)
        try:
            running = {lanes.submit(store, index) for index in left}
            with self._connection.progress() as progress:
                while running:
                    ended, running = wait(running, 0.1, FIRST_EXCEPTION)
                    for future in ended:
                        future.result()
                    progress.show("Uploading", self.done(), self._total)
        finally:
            lanes.shutdown(wait=False, cancel_futures=True)


class Uploads:
    """Collects what one job needs, so that it all goes in one transfer."""

    def __init__(self) -> None:
        self._manifests: list[tuple[Message, list[_Piece]]] = []

    def add(self, manifest: Message, source: Source) -> None:
        """`send` will fill in the chunks of that File or Array."""
        self._manifests.append((manifest, _cut(source)))

    def add_files(self, files: Message, blobs: Sequence[Blob]) -> None:
        for blob in blobs:
            self.add(files.add(path=blob.path), blob.source)

    def send(self, connection: Connection) -> None:
        pieces = [piece for _, own in self._manifests for piece in own]
        files = (piece.source for piece in pieces if isinstance(piece.source, Path))
        connection.photos_read.update(str(it.resolve()) for it in files if it.suffix == ".png")
        if pieces:
            transfer = _Transfer(connection, pieces)
            connection.retry(transfer.run, transfer.done)
        for manifest, own in self._manifests:
            for piece in own:
                manifest.chunks.add(digest=piece.digest, size=piece.size)
