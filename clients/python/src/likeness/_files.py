"""Paths: whether a word is one, what to call it, and the files that it stands for."""

from __future__ import annotations

import dataclasses
import difflib
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from likeness._columns import are_image_names
from likeness._eeg_files import companions_of, is_eeg_file
from likeness._errors import BadInputError, NotFoundError, warn
from likeness._upload import Blob

# A stored name may have dots too ("fit.participants"), so not every ending marks a file.
_LIKE_A_PATH = re.compile(
    r"[./~].*|.*/|.*\.(csv|gz|h5|hdf5|jpg|json|mat|npy|npz|onnx|png|pt|pth|safetensors|tsv|txt"
    r"|xlsx|bdf|edf|fdt|fif|vhdr|vmrk)(:[^:]*)?",
    re.IGNORECASE,
)
_FULL_NAME = re.compile(r"projects/[^/]+/(arrays|files|models|stimulusSets|tables)/.+")
_BIDS_SIDE_FOLDERS = {"derivatives", "sourcedata"}
_BIDS_SCAN_FOLDERS = {"anat", "dwi", "fmap", "func", "perf", "pet"}
_MOST_FILES = 1_000_000


@dataclasses.dataclass(frozen=True)
class LocalPath:
    path: Path  # Absolute. It exists.
    variable: str = ""


def _absolute(word: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(word)))


def find_path(word: str) -> LocalPath | None:
    """PATH or FILE:VARIABLE, if it exists."""
    if word and os.path.lexists(os.path.expanduser(word)):
        return LocalPath(_absolute(word))
    file, _, variable = word.rpartition(":")
    is_file = os.path.isfile(os.path.expanduser(file))
    return LocalPath(_absolute(file), variable) if is_file else None


def no_such_file(word: str) -> NotFoundError:
    path = _absolute(word)
    beside = os.listdir(path.parent) if os.access(path.parent / ".", os.R_OK | os.X_OK) else []
    nearest = difflib.get_close_matches(path.name, beside, 1, 0.8)
    advice = f' Did you mean "{nearest[0]}"?' if nearest else ""
    return NotFoundError(f'"{word}": no such file or folder.{advice}')


def path_or_name(given: str | os.PathLike[str]) -> LocalPath | str:
    """A path that exists wins over a stored name. A missing path is never taken for one."""
    word = os.fspath(given)
    if found := find_path(word):
        return found
    if not isinstance(given, str) or (
        _LIKE_A_PATH.fullmatch(word) and not _FULL_NAME.fullmatch(word)
    ):
        raise no_such_file(word)
    return word


def behind_folders(path: Path, *endings: str) -> list[str]:
    """Each ending behind none, one, two and more of the path's folders."""
    folders = path.parts[1:-1]
    starts = range(len(folders), -1, -1)
    return ["/".join([*folders[start:], ending]) for start in starts for ending in endings]


def choose_distinct(choices: Sequence[Sequence[str]]) -> list[str]:
    """Each thing's first choice that is no other's. Those whose choices never part are numbered."""
    left = [tuple(each) for each in choices]
    while True:
        takers = Counter(own[0] for own in set(left))
        moved = [own[1:] if len(own) > 1 and takers[own[0]] > 1 else own for own in left]
        if moved == left:
            break
        left = moved
    uses: Counter[str] = Counter()
    names = []
    for name, *_ in left:
        uses[name] += 1
        names.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return names


def _walk(source: Path, may_be_eeg: bool, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if source.is_file():
        yield source
        return
    if not source.is_dir():
        raise BadInputError(f"{source} is a link to nothing, or neither a file nor a folder.")
    if (real := source.resolve()) in above:
        raise BadInputError(f"{source} is a link to a folder that holds it. Remove the loop.")
    names = set(os.listdir(source)) - {".git"}
    left_out = set()
    if may_be_eeg and "dataset_description.json" in names:
        left_out |= names & _BIDS_SIDE_FOLDERS
    if may_be_eeg and names & {"eeg", "meg"}:
        left_out |= names & _BIDS_SCAN_FOLDERS
    if left_out:
        warn(f"Left out, as derivatives, source data or scans: {', '.join(sorted(left_out))}.")
    for name in sorted(names - left_out):
        yield from _walk(source / name, may_be_eeg, (*above, real))


def list_files(paths: Sequence[Path], may_be_eeg: bool) -> list[Blob]:
    """The files, each with its sidecar or companions, and those in the folders."""
    if twice := [path for path, count in Counter(paths).items() if count > 1]:
        raise BadInputError(f"{twice[0]} is given twice.")
    sidecars = {Path(f"{path}.json") for path in paths if path.suffix == ".npy"}
    paths = [path for path in paths if path not in sidecars]
    names = choose_distinct([behind_folders(path, path.name) for path in paths])
    if are_image_names(names) and any("/" in name for name in names):
        # Images' names become ids. If some need their folders to differ, all keep theirs.
        root = os.path.commonpath([path.parent for path in paths])
        names = [path.relative_to(root).as_posix() for path in paths]
    listed: dict[Path, str] = {}
    for path, name in zip(paths, names, strict=True):
        before = len(listed)
        start = "" if len(paths) == 1 and path.is_dir() else name
        for file in _walk(path, may_be_eeg):
            listed[file] = (start / file.relative_to(path)).as_posix()
            if len(listed) > _MOST_FILES:
                raise BadInputError("There are more than a million files. Name a smaller folder.")
        if len(listed) == before:
            raise BadInputError(f"The folder {path} has no files.")
        if (sidecar := Path(f"{path}.json")) in sidecars and sidecar.exists():
            listed[sidecar] = f"{name}.json"
    if may_be_eeg and any(map(is_eeg_file, listed)):
        companions = sorted(companions_of(listed) - listed.keys())
        if companions or len(paths) > 1:
            files = [*listed, *companions]
            root = os.path.commonpath([file.parent for file in files])
            listed = {file: file.relative_to(root).as_posix() for file in files}
    for file, name in listed.items():
        if name.encode(errors="ignore").decode() != name:
            raise BadInputError(f"The file name {str(file)!r} is not valid UTF-8. Rename it.")
    return [Blob(name, file) for file, name in listed.items()]
