"""The files that must go along with an EEG file. The server decides which of them it reads."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

_HEADERS = {".fif", ".set", ".vhdr", ".ahdr", ".edf", ".bdf"}
_COMPANIONS = {".eeg", ".vmrk", ".amrk", ".fdt", ".dat"}
_WITHIN_A_SUBJECT = re.compile(r"(sub|ses)-.*|eeg|meg|ieeg")
_NAMED_FILE = re.compile(r"^\s*(?:DataFile|MarkerFile)\s*=(?:.*[/\\])?\s*(.*?)\s*$", re.I | re.M)

_Lister = Callable[[Path], list[Path]]


def is_eeg_file(path: Path) -> bool:
    return path.suffix.lower() in _HEADERS | _COMPANIONS


def _twins(file: Path, beside: list[Path], *suffixes: str) -> list[Path]:
    stem = file.stem.lower()
    return [
        each for each in beside if each.suffix.lower() in suffixes and each.stem.lower() == stem
    ]


def _first_fif_part(file: Path) -> Path:
    def first(split: re.Match[str]) -> str:
        return "split-" + "1".zfill(len(split[1]))

    name, splits = re.subn(r"split-(\d+)", first, file.name)
    return file.with_name(name if splits else re.sub(r"-\d+(?=\.fif$)", "", name, flags=re.I))


def _parts(header: Path, beside: list[Path]) -> list[Path]:
    """The files that a header refers to."""
    suffix = header.suffix.lower()
    if suffix == ".fif":
        return [each for each in beside if _first_fif_part(each) == header]
    if suffix == ".set":
        # One that was renamed still names its .fdt, but only the server can read that name.
        return _twins(header, beside, ".fdt", ".dat") or [
            each
            for each in beside
            if each.suffix.lower() == ".fdt"
            and (header.stem.startswith(each.stem) or not _twins(each, beside, ".set"))
        ]
    if suffix in (".vhdr", ".ahdr"):
        named = _NAMED_FILE.findall(header.read_text("utf-8", "replace").lower())
        return _twins(header, beside, *_COMPANIONS) + [
            each for each in beside if each.name.lower() in named
        ]
    return []


def _bids_tables(header: Path, files_in: _Lister) -> Iterator[Path]:
    own = set(header.stem.split("_"))
    is_bids = any(part.startswith("sub-") for part in own)
    for folder in header.parents[:4]:
        for file in files_in(folder):
            *parts, kind = file.stem.split("_")
            is_table = file.suffix.lower() == ".tsv" and kind in ("events", "channels")
            if is_table and own.issuperset(parts) and (parts or is_bids):
                yield file
        if not (is_bids and _WITHIN_A_SUBJECT.fullmatch(folder.name)):
            break


def companions_of(files: Iterable[Path]) -> set[Path]:
    @functools.cache
    def files_in(folder: Path) -> list[Path]:
        return [each for each in folder.glob("*") if each.is_file()]

    @functools.cache
    def parts(header: Path) -> list[Path]:
        return _parts(header, files_in(header.parent))

    found: set[Path] = set()
    for file in filter(is_eeg_file, files):
        # Any member of a set of files may be named.
        for header in files_in(file.parent):
            if header.suffix.lower() in _HEADERS and (header == file or file in parts(header)):
                found.update([header], parts(header), _bids_tables(header, files_in))
    return found
