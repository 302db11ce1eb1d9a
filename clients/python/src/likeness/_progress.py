"""One line of progress, redrawn in place. Terminals and notebooks both honour a return."""

from __future__ import annotations

import shutil
import sys
import time

_FIRST_DELAY = 0.3
_REDRAW_DELAY = 0.1
_BAR_WIDTH = 20


class Progress:
    """Shows nothing for quick work, and leaves nothing behind."""

    def __init__(self, is_wanted: bool | None) -> None:
        in_notebook = "ipykernel" in sys.modules
        # Notebooks colour standard error as an alarm.
        self._stream = sys.stdout if in_notebook else sys.stderr
        is_watched = in_notebook or (self._stream is not None and self._stream.isatty())
        self._is_shown = is_watched if is_wanted is None else is_wanted
        self._next = time.monotonic() + _FIRST_DELAY
        self._width = 0

    def show(self, stage: str, done: int = 0, total: int = 0) -> None:
        if time.monotonic() < self._next:
            return
        if total > 0:
            share = min(done / total, 1)
            stage = f"[{'#' * int(share * _BAR_WIDTH):<{_BAR_WIDTH}}] {share:4.0%} {stage}"
        self.show_now(stage)

    def show_now(self, text: str) -> None:
        self._next = time.monotonic() + _REDRAW_DELAY
        if self._is_shown:
            # A stage may quote a user's label.
            printable = "".join(each if each.isprintable() else "?" for each in text)
            line = printable[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line:<{self._width}}", end="", file=self._stream, flush=True)
            self._width = len(line)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=self._stream, flush=True)
